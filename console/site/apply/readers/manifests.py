"""Reads an object of Moorage's own, or one in the shape of Rancher's, TKEStack's or FabEdge's types."""

from collections.abc import Callable, Iterable
from typing import Any

from clusters.edge.models import Community, EdgeCluster
from clusters.models import Cluster
from console.core import kinds
from console.core.api.serializers import API_VERSION
from console.core.formats.outline import Item
from console.core.models import Resource
from console.core.values.problems import REQUIRED, Problem, suggestion
from console.site.apply.documents import Document, Notes, Options, Place, is_unset, serializer_of
from console.site.apply.write import spelling
from nodes.inventory.models import Group
from nodes.models import CloudCredential, Node, NodeTemplate

from . import google_keys, rke, site

CLUSTER_TYPES, MACHINE_TYPES, BUSINESS_TYPES = (
    "cluster.cattle.io/v1",
    "management.cattle.io/v3",
    "business.tkestack.io/v1",
)
EDGE_TYPES = "fabedge.io/v1alpha1"
FOREIGN_KINDS = {
    CLUSTER_TYPES: ("Cluster",),
    MACHINE_TYPES: ("Cluster", "Node", "NodePool", "NodeTemplate", "NodeDriver", "CloudCredential"),
    BUSINESS_TYPES: ("Project", "Namespace", "Platform", "ConfigMap", "ImageNamespace", "ChartGroup", "NsEmigration"),
    EDGE_TYPES: ("Cluster", "Community"),
}
WORKED_OUT = ("ClusterNode", "PublicEndpoint", "Portal", "Event")
#: What an API server adds to an object.
BOOKKEEPING = ("selfLink", "managedFields", "finalizers", "ownerReferences", "generateName", "clusterName")
#: It holds a copy of the object, secrets included.
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
#: Rancher writes these as NAMESPACE:NAME.
REFERENCES = ("nodeTemplateName", "cloudCredentialName", "nodePoolName", "clusterName")


class NodeDocument(Document):
    def wanted(self, current: Any) -> dict[str, Any]:
        """A command that has been carried out is not given again."""
        command = self.stated("spec", "desiredNodeUnschedulable").lower()
        done = current and {"true": current.is_cordoned, "false": not current.is_cordoned, "drain": current.drain}
        if not (done and done.get(command)):
            return self.data
        return self.data | {"spec": self.data["spec"] | {"desiredNodeUnschedulable": current.command}}


class GroupDocument(Document):
    def wanted(self, current: Any) -> dict[str, Any]:
        return site.as_its_manager(self.data)


class CommunityDocument(Document):
    def remarks(self, obj: Any) -> Iterable[Problem]:
        return map(self.locate, obj.warnings)


DOCUMENTS: dict[type[Resource], type[Document]] = {
    Node: NodeDocument,
    Group: GroupDocument,
    Community: CommunityDocument,
}


def read(item: Item, options: Options, notes: Notes) -> list[Document]:
    if not (model := _model_of(item, notes)):
        return []
    version = item.text("apiVersion").lower()
    data = spelling.tidied(serializer_of(model), item.plain(), "", _refuser(item, notes))
    data |= {"apiVersion": API_VERSION, "kind": model.__name__}
    data.pop("status", None)
    document = DOCUMENTS.get(model, Document)(model, data, item)
    if not all(isinstance(data.setdefault(part, {}), dict) for part in ("metadata", "spec")):
        part = "spec" if isinstance(data["metadata"], dict) else "metadata"
        notes.errors.append(document.locate(Problem(part, "Expected an object.")))
        return []
    if version != API_VERSION:
        _adapt(document, notes)
    if problems := list(_identify(document)):
        notes.errors += map(document.locate, problems)
        return []
    if model is Cluster and (key := _rke_key(document, is_foreign=version != API_VERSION)):
        return rke.from_manifest(document, key, options, notes)
    return google_keys.with_its_key(document, options, notes) if model is Cluster else [document]


def _refuser(item: Item, notes: Notes) -> Callable[[str, str], None]:
    return lambda path, message: notes.errors.append(Problem(path, message, item.line_of(path)))


def _model_of(item: Item, notes: Notes) -> type[Resource] | None:
    version, kind, refuse = item.text("apiVersion").lower(), item.text("kind"), _refuser(item, notes)
    models = {each.model.__name__: each.model for each in kinds.by_plural().values()}
    known = {API_VERSION: tuple(models), **FOREIGN_KINDS}
    if version in known and kind in WORKED_OUT:
        notes.warnings.append(
            Problem("kind", f"This {kind} is left out: Moorage works these out itself.", item.line_of("kind"))
        )
    elif not version:
        refuse("apiVersion", f"{REQUIRED} Moorage's own objects have {API_VERSION}.")
    elif version not in known:
        read = [*known, site.VERSION]
        hint = suggestion(version, read) or " Objects that belong inside a cluster are for kubectl."
        refuse("apiVersion", f"Moorage reads {', '.join(read)}, and not '{version[:80]}'.{hint}")
    elif name := next((each for each in known[version] if each.lower() == kind.lower()), None):
        return EdgeCluster if (version, name) == (EDGE_TYPES, "Cluster") else models[name]
    else:
        refuse("kind", f"{version} has no kind '{kind[:80]}'.{suggestion(kind, known[version])}" if kind else REQUIRED)
    return None


def _adapt(document: Document, notes: Notes) -> None:
    metadata, spec = document.data["metadata"], document.data["spec"]
    for key in BOOKKEEPING:
        metadata.pop(key, None)
    if isinstance(metadata.get("annotations"), dict):
        metadata["annotations"].pop(LAST_APPLIED, None)
    if not document.model.parent_field and metadata.pop("namespace", None):
        message = f"A {document.model.noun()} belongs to the whole tenant here, so this is left out."
        notes.warnings.append(document.locate(Problem("metadata.namespace", message)))
    for key in REFERENCES:
        if isinstance(spec.get(key), str):
            spec[key] = spec[key].rpartition(":")[2]
    # Rancher keeps a driver's settings beside the spec, under the driver's name.
    suffixes: dict[type[Resource], str] = {NodeTemplate: "config", CloudCredential: "credentialconfig"}
    if suffix := suffixes.get(document.model):
        for key in [key for key, value in document.data.items() if key.lower().endswith(suffix)]:
            if not is_unset(config := document.data.pop(key)):
                spec["config"], spec["driver"] = config, spec.get("driver") or key.lower().removesuffix(suffix)
                places = {"spec.config": key, "spec.driver": key}
                places |= {f"spec.config.{name}": f"{key}.{name}" for name in config if isinstance(config, dict)}
                document.places |= {path: Place(at, document.source.line_of(at)) for path, at in places.items()}


def _identify(document: Document) -> Iterable[Problem]:
    """Name and parent are where a second apply looks for them."""
    metadata, model = document.data["metadata"], document.model
    if not document.name:
        metadata["name"] = document.stated("spec", "name") or document.stated("spec", "requestedHostname")
    if not document.name:
        yield Problem("metadata.name", REQUIRED)
    if parent := model.parent_model():
        if parent is Cluster and not document.parent_name:
            metadata["namespace"] = document.stated("spec", "clusterName")
        if not document.parent_name:
            yield Problem("metadata.namespace", f"Give the name of its {parent.noun()} here.")


def _rke_key(document: Document, *, is_foreign: bool) -> str:
    """The key of a config that is spelt as in a cluster.yml, or that lists hosts."""
    for key, config in document.data["spec"].items():
        if key.lower() in ("rkeconfig", "rancherkubernetesengineconfig") and isinstance(config, dict):
            lists_hosts = any(value for name, value in config.items() if name.lower() in ("hosts", "nodes"))
            if is_foreign or lists_hosts:
                return str(key)
    return ""
