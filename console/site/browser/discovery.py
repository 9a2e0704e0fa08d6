"""The kinds that a cluster serves."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from django.core.cache.backends.locmem import LocMemCache

from clusters.kubectl.rights import Acting, Refused
from console.core.net import relaying
from console.core.values.problems import suggestion
from console.site.workloads import calls
from console.site.workloads.objects import Object

#: In this process, so that the browser works while Valkey is down.
_cache = LocMemCache("discovery", {"TIMEOUT": 30, "OPTIONS": {"MAX_ENTRIES": 100}})
#: Kubernetes before 1.27 knows neither of the first two, and answers with a plain list of groups.
AGGREGATED = ",".join(
    [
        *(f"{calls.JSON};g=apidiscovery.k8s.io;v={name};as=APIGroupDiscoveryList" for name in ("v2", "v2beta1")),
        calls.JSON,
    ]
)


@dataclass(frozen=True)
class Resource:
    group: str
    version: str
    plural: str
    kind: str
    is_namespaced: bool = True
    verbs: tuple[str, ...] = ()
    short_names: tuple[str, ...] = ()
    #: Whether its status is a subresource, which an edit cannot change.
    has_status: bool = False

    @property
    def name(self) -> str:
        """As kubectl takes it."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def prefix(self) -> str:
        return f"/{'apis' if self.group else 'api'}/{quote(self.api_version)}"

    @property
    def title(self) -> str:
        """The plural, with the kind's capitals: NetworkPolicies."""
        shared = next(
            (end for end in range(len(self.kind), 0, -1) if self.plural.startswith(self.kind[:end].lower())), 0
        )
        return self.kind[:shared] + self.plural[shared:] if shared >= len(self.kind) - 1 else self.kind

    def path(self, namespace: str = "", *below: str, **query: Any) -> bytes:
        place = ("namespaces", namespace) if namespace and self.is_namespaced else ()
        words = "/".join(quote(word, safe=":") for word in (*place, self.plural, *below))
        parameters = urlencode({name: value for name, value in query.items() if value})
        return relaying.request_target(f"{self.prefix}/{words}".encode(), parameters.encode())


@dataclass(frozen=True)
class Served:
    #: By name, each in its preferred version.
    resources: dict[str, Resource]
    #: The groups whose own API server does not answer.
    unavailable: list[str]

    def of_kind(self, api_version: str, kind: str) -> Resource | None:
        group = api_version.rpartition("/")[0]
        return next((each for each in self.resources.values() if (each.group, each.kind) == (group, kind)), None)


def served(acting: Acting, *, is_fresh: bool = False) -> Served:
    """Every user of a cluster may read this, so they share one copy."""
    key = f"discovery:{acting.cluster.pk}:{acting.cluster.connection_digest}"
    if is_fresh or (found := _cache.get(key)) is None:
        try:
            found = _discover(acting)
        except (LookupError, TypeError):
            raise Refused(502, "The cluster lists its kinds, but not as a Kubernetes API server does.") from None
        _cache.set(key, found)
    return found


def find(acting: Acting, name: str) -> Resource:
    for is_fresh in (False, True):  # its definition may be new
        resources = served(acting, is_fresh=is_fresh).resources
        if name in resources:
            return resources[name]
    raise Refused(404, f"The cluster serves no kind named '{name[:253]}'.{suggestion(name, resources)}")


def _discover(acting: Acting) -> Served:
    core, named = (calls.send(acting, calls.Request(path, accept=AGGREGATED))[0] for path in (b"/api", b"/apis"))
    found = Served({}, [])
    is_aggregated = "items" in core
    for resource in (
        _aggregated([*core["items"], *named["items"]], found) if is_aggregated else _by_group(acting, named, found)
    ):
        if "list" in resource.verbs:
            found.resources.setdefault(resource.name, resource)  # the preferred version comes first
    return found


def _aggregated(groups: list[Object], found: Served) -> Iterator[Resource]:
    for group in groups:
        name = group["metadata"].get("name", "")
        for version in group.get("versions", ()):
            if version.get("freshness") == "Stale":
                found.unavailable.append(f"{name}/{version['version']}")
                continue
            for entry in version.get("resources", ()):
                yield Resource(
                    *(name, version["version"], entry["resource"], (entry.get("responseKind") or {}).get("kind", "")),
                    entry["scope"] == "Namespaced",
                    tuple(entry.get("verbs") or ()),
                    tuple(entry.get("shortNames") or ()),
                    any(below["subresource"] == "status" for below in entry.get("subresources", ())),
                )


def _by_group(acting: Acting, named: Object, found: Served) -> Iterator[Resource]:
    versions = [("", "v1")]
    versions += [(group["name"], version["version"]) for group in named["groups"] for version in group["versions"]]
    requests = [calls.Request(Resource(*version, "", "").prefix.encode()) for version in versions]
    for (group, version), answer in zip(versions, calls.send_all(acting, requests), strict=True):
        if isinstance(answer, Refused):
            found.unavailable.append(f"{group}/{version}")
            continue
        entries = {entry["name"]: entry for entry in answer["resources"]}
        for plural, entry in entries.items():
            if "/" not in plural:
                words = tuple(entry.get("verbs") or ()), tuple(entry.get("shortNames") or ())
                has_status = f"{plural}/status" in entries
                yield Resource(group, version, plural, entry["kind"], entry["namespaced"], *words, has_status)


# What the pages of the usual kinds read beside their own object.
PODS = Resource("", "v1", "pods", "Pod")
EVENTS = Resource("", "v1", "events", "Event")
SECRETS = Resource("", "v1", "secrets", "Secret")
CONFIG_MAPS = Resource("", "v1", "configmaps", "ConfigMap")
SERVICES = Resource("", "v1", "services", "Service")
CLAIMS = Resource("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim")
VOLUMES = Resource("", "v1", "persistentvolumes", "PersistentVolume", is_namespaced=False)
REPLICA_SETS = Resource("apps", "v1", "replicasets", "ReplicaSet")
CONTROLLER_REVISIONS = Resource("apps", "v1", "controllerrevisions", "ControllerRevision")
JOBS = Resource("batch", "v1", "jobs", "Job")
ENDPOINT_SLICES = Resource("discovery.k8s.io", "v1", "endpointslices", "EndpointSlice")
INGRESSES = Resource("networking.k8s.io", "v1", "ingresses", "Ingress")
INGRESS_CLASSES = Resource("networking.k8s.io", "v1", "ingressclasses", "IngressClass", is_namespaced=False)
STORAGE_CLASSES = Resource("storage.k8s.io", "v1", "storageclasses", "StorageClass", is_namespaced=False)
