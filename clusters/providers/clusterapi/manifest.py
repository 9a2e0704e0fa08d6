"""The objects that a cluster's spec asks for."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from console.core.values import names
from console.core.values.problems import Invalid, Problem, suggestion

from . import template
from .objects import GROUP, POOL_KINDS, Object, Ref, dig, entries, text
from .settings import COLUMN, SECRET_VARIABLES, ClusterApiConfig

MAX_OBJECTS = 200
API_VERSIONS = (f"{GROUP}/v1beta1", f"{GROUP}/v1beta2")
NAMESPACE, DEFINITION = ("", "Namespace"), ("apiextensions.k8s.io", "CustomResourceDefinition")
#: As in clusterctl.
DEFAULTS = {"CONTROL_PLANE_MACHINE_COUNT": "1", "WORKER_MACHINE_COUNT": "0"}


@dataclass(frozen=True)
class Manifest:
    cluster: Ref
    #: Made if it is missing, and never changed or deleted, since others may share it.
    home: Object
    objects: dict[Ref, Object]

    @property
    def namespace(self) -> str:
        return text(self.home, "metadata", "name")

    @property
    def topology(self) -> Object | None:
        return found if isinstance(found := dig(self.objects[self.cluster], "spec", "topology"), dict) else None

    @property
    def parts(self) -> list[Ref]:
        """Its control plane and its infrastructure. A topology makes its own."""
        found = (self._part("controlPlaneRef"), self._part("infrastructureRef"))
        return [ref for ref in found if ref]

    @property
    def identity(self) -> str:
        """What cannot change without ending the cluster."""
        return f"the Cluster {self.namespace}/{self.cluster.name} with " + (
            " and ".join(map(str, self.parts)) or "a topology"
        )

    @property
    def control_plane(self) -> Object:
        """The part that holds the control plane's version."""
        ref = self._part("controlPlaneRef")
        return self.topology or (self.objects[ref]["spec"] if ref else {})

    @property
    def version(self) -> str:
        return text(self.control_plane, "version")

    @property
    def pools(self) -> dict[str, tuple[Ref, Object]]:
        """By name: the object that declares each, and the part of it that holds `replicas`."""
        declared = {ref.name: (ref, obj["spec"]) for ref, obj in self.objects.items() if ref.is_pool}
        for key, _ in POOL_KINDS.values():
            declared |= {text(each, "name"): (self.cluster, each) for each in entries(self.topology, "workers", key)}
        return declared

    def _part(self, key: str) -> Ref | None:
        return Ref.named_by(dig(self.objects[self.cluster], "spec", key))


def build(source: str, config: ClusterApiConfig, name: str, version: str) -> Manifest:
    """`name` and `version` are the record's. Raises Invalid."""
    try:
        manifest = _gather(_documents(source, config, name, version), config.namespace)
        _check_whole(manifest)
    except ValueError as error:
        raise Invalid(Problem(config.source, str(error))) from None
    if version:
        _set_version(manifest, f"v{version}")
    pools = manifest.pools
    for index, pool in enumerate(config.node_pools):
        if pool.name not in pools:
            message = f"The manifest has no pool '{pool.name}'. It has {', '.join(pools) or 'none'}."
            raise Invalid(Problem(f"{COLUMN}.nodePools.{index}.name", message))
        pools[pool.name][1]["replicas"] = pool.replicas
    return manifest


def _documents(source: str, config: ClusterApiConfig, name: str, version: str) -> list[Any]:
    given = config.variables | config.secret_variables
    values = {**DEFAULTS, "CLUSTER_NAME": name, "NAMESPACE": config.namespace or "default", **given}
    values |= {"KUBERNETES_VERSION": f"v{version}"} if version else {}
    # In what clusterctl has already filled in, a `${…}` belongs to a script.
    is_template = config.configuration_endpoint or given or "${CLUSTER_NAME}" in source
    filled = template.fill(source, values if is_template else None, config.source)
    problems = [
        Problem(f"{COLUMN}.{key}", f"The template has no variable {each}.{suggestion(each, filled.used)}")
        for key, variables in (("variables", config.variables), (SECRET_VARIABLES, config.secret_variables))
        for each in sorted(variables.keys() - filled.used)
    ]
    if "KUBERNETES_VERSION" in filled.missing:
        problems.append(Problem("kubernetes_version", "The template needs a Kubernetes version."))
    if missing := sorted(filled.missing - {"KUBERNETES_VERSION"}):
        problems.append(Problem(f"{COLUMN}.variables", f"The template needs {', '.join(missing)[:2000]}."))
    if problems:
        raise Invalid(*problems)
    lists = (entries(each, "items") if text(each, "kind") == "List" else [each] for each in filled.documents)
    return [each for items in lists for each in items]


def _gather(documents: list[Any], namespace: str) -> Manifest:
    if len(documents) > MAX_OBJECTS:
        raise ValueError(f"A manifest holds at most {MAX_OBJECTS} objects.")
    found = [_tidied(each, position) for position, each in enumerate(documents, 1)]
    if twice := [ref for ref, count in Counter(map(Ref.of, found)).items() if count > 1]:
        raise ValueError(f"The {twice[0]} appears twice.")
    objects = {Ref.of(each): each for each in found}
    clusters = [ref for ref in objects if ref.is_cluster]
    if len(clusters) != 1 or objects[clusters[0]]["apiVersion"] not in API_VERSIONS:
        raise ValueError(f"The manifest must hold exactly one Cluster of {' or '.join(API_VERSIONS)}.")
    namespace = namespace or text(objects[clusters[0]], "metadata", "namespace") or "default"
    if not names.is_dns_label(namespace):
        raise ValueError("The Cluster's namespace is not a valid name.")
    plain = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
    return Manifest(clusters[0], objects.pop(Ref(*NAMESPACE, namespace), plain), objects)


def _tidied(document: Any, position: int) -> Object:
    """Without what a server once added to it. The names become parts of a URL."""
    patterns = {
        ("apiVersion",): r"([a-z0-9][-.a-z0-9]{0,252}/)?v[a-z0-9]{1,30}",
        ("kind",): r"[A-Z][A-Za-z0-9]{0,62}",
        ("metadata", "name"): r"[A-Za-z0-9][-:._A-Za-z0-9]{0,252}",
    }
    for path, pattern in patterns.items():
        if not re.fullmatch(pattern, text(document, *path)):
            raise ValueError(f"Object {position} needs a valid {'.'.join(path)}.")
    metadata = {key: value for key in ("labels", "annotations") if (value := document["metadata"].get(key))}
    if not all(isinstance(each, dict) for each in metadata.values()):
        raise ValueError(f"The labels and annotations of object {position} must be mappings.")
    metadata |= {key: value for key in ("name", "namespace") if (value := document["metadata"].get(key))}
    return {**{key: value for key, value in document.items() if key != "status"}, "metadata": metadata}


def _check_whole(manifest: Manifest) -> None:
    """Cluster API adopts, and in the end deletes, whatever a Cluster refers to."""
    if not (manifest.parts or manifest.topology):
        raise ValueError("The Cluster needs a topology, or a controlPlaneRef and an infrastructureRef.")
    for ref in manifest.parts:
        if not isinstance(dig(manifest.objects.get(ref), "spec") or {}, dict) or ref not in manifest.objects:
            raise ValueError(f"The Cluster refers to the {str(ref)[:320]}, which must be in the manifest too.")
        manifest.objects[ref]["spec"] = manifest.objects[ref].get("spec") or {}
    for ref, obj in manifest.objects.items():
        if ref[:2] in (NAMESPACE, DEFINITION):
            raise ValueError(f"The {ref} would hold what is not this cluster's. Take it out of the manifest.")
        belongs_to = {text(obj, "spec", "clusterName")} if ref.group == GROUP else set()
        belongs_to.add(text(obj, "metadata", "labels", f"{GROUP}/cluster-name"))
        if belongs_to - {"", manifest.cluster.name}:
            raise ValueError(f"The {ref} belongs to another cluster than {manifest.cluster.name}.")
        if ref.is_pool and not isinstance(dig(obj, "spec", "template", "spec"), dict):
            raise ValueError(f"The {ref} needs a spec.template.spec.")


def _set_version(manifest: Manifest, version: str) -> None:
    if not (manifest.topology or manifest.version):
        raise Invalid(Problem("kubernetes_version", "The manifest's control plane has no spec.version to set."))
    manifest.control_plane["version"] = version
    for ref, obj in manifest.objects.items():
        if ref.is_pool:
            obj["spec"]["template"]["spec"]["version"] = version
