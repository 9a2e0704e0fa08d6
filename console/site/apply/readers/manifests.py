"""Reads manifests: Moorage's own, and those of Rancher, TKEStack and FabEdge."""

from collections.abc import Callable, Iterable
from typing import Any

from rest_framework import serializers

from clusters.edge.models import Community, EdgeCluster
from clusters.models import Cluster
from console.core import kinds
from console.core.api.serializers import API_VERSION, StrictSerializer, TextMap
from console.core.formats.yaml_reader import Item
from console.core.models import Resource
from console.core.values.problems import REQUIRED, Problem, suggestion
from console.site.apply.documents import Document, Options, Position, Report, is_unset, new_manifest, shared_serializer
from console.site.apply.naming import find_ignoring_case, unknown_kind
from nodes.inventory.models import Group
from nodes.models import CloudCredential, Node, NodeTemplate

from . import rke, site
from .rancher.export import MACHINE_KINDS, MANAGEMENT, PROVISIONING, TEAM_KINDS

RANCHER_CLUSTER = "cluster.cattle.io/v1"
TKESTACK = "business.tkestack.io/v1"
FABEDGE = "fabedge.io/v1alpha1"
FOREIGN_KINDS = {
    RANCHER_CLUSTER: ("Cluster",),
    MANAGEMENT: MACHINE_KINDS,
    TKESTACK: ("Project", "Namespace", "Platform", "ConfigMap", "ImageNamespace", "ChartGroup", "NsEmigration"),
    FABEDGE: ("Cluster", "Community"),
}
#: The reader of Rancher's exports takes these first. They are listed for the sake of suggestions.
EXPORTED_KINDS = {MANAGEMENT: TEAM_KINDS, PROVISIONING: ("Cluster",)}
COMPUTED_KINDS = ("ClusterNode", "PublicEndpoint", "Portal", "Event")
#: The metadata that a Kubernetes API server adds to an object.
SERVER_METADATA = ("selfLink", "managedFields", "finalizers", "ownerReferences", "generateName", "clusterName")
#: This annotation is dropped because it holds a copy of the object, secrets included.
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
#: Rancher writes these as NAMESPACE:NAME.
REFERENCES = ("nodeTemplateName", "cloudCredentialName", "nodePoolName", "clusterName")


class NodeDocument(Document):
    def desired(self, current: Any) -> dict[str, Any]:
        """Does not repeat a cordon, uncordon or drain that has already been carried out."""
        command = self.text("spec", "desiredNodeUnschedulable").lower()
        if not current:
            return self.data
        is_done = {"true": current.is_cordoned, "false": not current.is_cordoned, "drain": current.drain}
        if not is_done.get(command):
            return self.data
        return self.data | {"spec": self.data["spec"] | {"desiredNodeUnschedulable": current.command}}


class GroupDocument(Document):
    def desired(self, current: Any) -> dict[str, Any]:
        return site.acting_as_manager(self.data)


class CommunityDocument(Document):
    def warnings_after_save(self, obj: Any) -> Iterable[Problem]:
        return map(self.locate, obj.warnings)


DOCUMENT_CLASSES: dict[type[Resource], type[Document]] = {
    Node: NodeDocument,
    Group: GroupDocument,
    Community: CommunityDocument,
}


def read(item: Item, options: Options, report: Report) -> list[Document]:
    def error(path: str, message: str) -> None:
        report.errors.append(Problem(path, message, item.line_of(path)))

    model = _model_of(item, report, error)
    if not model:
        return []
    is_foreign = item.text("apiVersion").lower() != API_VERSION
    data = _normalize(shared_serializer(model), item.plain(), "", error)
    data |= {"apiVersion": API_VERSION, "kind": model.__name__}
    data.pop("status", None)
    document = DOCUMENT_CLASSES.get(model, Document)(model, data, item)
    for part in ("metadata", "spec"):
        if not isinstance(data.setdefault(part, {}), dict):
            error(part, "Expected an object.")
            return []
    if is_foreign:
        _adapt_foreign(document, report)
    if problems := list(_fill_identity(document)):
        report.errors += map(document.locate, problems)
        return []
    if model is not Cluster:
        return [document]
    if key := _rke_key(document, is_foreign=is_foreign):
        return rke.from_manifest(document, key, options, report)
    return _with_google_credential(document, options, report)


def _normalize(
    part: StrictSerializer, data: dict[str, Any], path: str, error: Callable[[str, str], None]
) -> dict[str, Any]:
    """Matches keys in any letter case, as Go does, and turns "" into null where the field is not text."""
    spellings = {str(name).lower(): str(name) for name in part.fields}
    normal: dict[str, Any] = {}
    for key, value in data.items():
        name = spellings.get(key.lower(), key)
        field = part.fields.get(name)
        if name in normal:
            error(path + key, f"This is '{name}' again, in another letter case.")
        elif isinstance(field, StrictSerializer) and isinstance(value, dict):
            normal[name] = _normalize(field, value, f"{path}{name}.", error)
        elif isinstance(field, StrictSerializer) and not value:
            continue
        elif isinstance(field, TextMap) and isinstance(value, dict):
            normal[name] = {inner: "" if text is None else text for inner, text in value.items()}
        elif isinstance(field, serializers.ListField) and isinstance(value, list):
            normal[name] = [entry for entry in value if entry not in (None, "")]
        else:
            normal[name] = None if value == "" and field and not isinstance(field, serializers.CharField) else value
    return normal


def _model_of(item: Item, report: Report, error: Callable[[str, str], None]) -> type[Resource] | None:
    version, kind = item.text("apiVersion").lower(), item.text("kind")
    models = {known.model.__name__: known.model for known in kinds.by_plural().values()}
    kinds_by_version = {API_VERSION: tuple(models), **FOREIGN_KINDS, PROVISIONING: ()}
    if not version:
        error("apiVersion", f"{REQUIRED} Moorage's own objects have {API_VERSION}.")
    elif version not in kinds_by_version:
        versions = [*kinds_by_version, site.VERSION]
        hint = suggestion(version, versions) or " Objects that belong inside a cluster are for kubectl."
        error("apiVersion", f"Moorage reads {', '.join(versions)}, and not '{version[:80]}'.{hint}")
    elif kind in COMPUTED_KINDS:
        report.warn(Position("kind", item.line_of("kind")), f"This {kind} is left out: Moorage computes these itself.")
    elif name := find_ignoring_case(kind, kinds_by_version[version]):
        return EdgeCluster if (version, name) == (FABEDGE, "Cluster") else models[name]
    else:
        error("kind", unknown_kind(version, kind, (*kinds_by_version[version], *EXPORTED_KINDS.get(version, ()))))
    return None


def _adapt_foreign(document: Document, report: Report) -> None:
    metadata, spec = document.data["metadata"], document.data["spec"]
    for key in SERVER_METADATA:
        metadata.pop(key, None)
    if isinstance(metadata.get("annotations"), dict):
        metadata["annotations"].pop(LAST_APPLIED, None)
    if not document.model.parent_field and metadata.pop("namespace", None):
        message = f"A {document.model.noun()} belongs to the whole tenant here, so this is left out."
        report.warnings.append(document.locate(Problem("metadata.namespace", message)))
    for key in REFERENCES:
        if isinstance(spec.get(key), str):
            spec[key] = spec[key].rpartition(":")[2]
    # Rancher keeps a driver's settings beside the spec, under the driver's name.
    suffixes: dict[type[Resource], str] = {NodeTemplate: "config", CloudCredential: "credentialconfig"}
    suffix = suffixes.get(document.model, "")
    for key in [key for key in document.data if suffix and key.lower().endswith(suffix)]:
        config = document.data.pop(key)
        if is_unset(config):
            continue
        spec["config"] = config
        spec["driver"] = spec.get("driver") or key.lower().removesuffix(suffix)
        file_paths = {"spec.config": key, "spec.driver": key}
        if isinstance(config, dict):
            file_paths |= {f"spec.config.{name}": f"{key}.{name}" for name in config}
        for path, file_path in file_paths.items():
            document.positions[path] = Position(file_path, document.source.line_of(file_path))


def _fill_identity(document: Document) -> Iterable[Problem]:
    """Copies the name and the parent into metadata, where the writer looks for them. Yields what is missing."""
    metadata, model = document.data["metadata"], document.model
    if not document.name:
        metadata["name"] = document.text("spec", "name") or document.text("spec", "requestedHostname")
    if not document.name:
        yield Problem("metadata.name", REQUIRED)
    if parent := model.parent_model():
        if parent is Cluster and not document.parent_name:
            metadata["namespace"] = document.text("spec", "clusterName")
        if not document.parent_name:
            yield Problem("metadata.namespace", f"Give the name of its {parent.noun()} here.")


def _rke_key(document: Document, *, is_foreign: bool) -> str:
    """Returns the key in `spec` of a config that needs the cluster.yml reader: a foreign one, or one with hosts."""
    for key, config in document.data["spec"].items():
        if key.lower() in ("rkeconfig", "rancherkubernetesengineconfig") and isinstance(config, dict):
            lists_hosts = any(value for name, value in config.items() if name.lower() in ("hosts", "nodes"))
            if is_foreign or lists_hosts:
                return str(key)
    return ""


def _with_google_credential(cluster: Document, options: Options, report: Report) -> list[Document]:
    """Turns the key file at `gkeConfig.credentialPath` into a credential that the cluster refers to."""
    config = cluster.data["spec"].get("gkeConfig")
    keys = {key.lower(): key for key, value in config.items() if value} if isinstance(config, dict) else {}
    if not (options.read_file and "credentialpath" in keys):
        return [cluster]
    field = "spec.gkeConfig.credentialPath"
    position = Position(field, cluster.source.line_of(field))
    try:
        content = options.read_file(str(config.pop(keys["credentialpath"])))
    except (OSError, ValueError) as error:
        report.error(position, str(error))
        return []
    name = config.setdefault(keys.get("cloudcredentialname", "cloudCredentialName"), f"{cluster.name[:56]}-google")
    spec = {"tenantID": cluster.tenant_name, "driver": "gke", "config": {"authEncodedJson": content}}
    return [cluster, Document(CloudCredential, new_manifest({"name": name}, spec), cluster.source, {"": position})]
