"""Finds the cluster here that each of Rancher's clusters means. An export holds no credential, so none is created."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from clusters.models import Cluster
from console.core.formats.yaml_reader import Item
from console.core.resource.lookup import Scope
from console.site.apply.documents import Document, Position, is_unset, new_manifest
from console.site.apply.naming import claim_name, to_dns_label

from .export import PROVISIONED_CLUSTER, Export, annotation, at, entries, name_of, position, text
from .marks import LAST_APPLIED, LastApplied
from .roles import Roles

#: Rancher's own Pod Security admission templates, and the level that a namespace gets here under each.
POD_SECURITY_TEMPLATES = {"rancher-privileged": "", "rancher-restricted": "restricted"}
POD_SECURITY_TEMPLATE = "defaultPodSecurityAdmissionConfigurationTemplateName"
PROVIDER_KEYS = ("rkeConfig", "rancherKubernetesEngineConfig", "aksConfig", "eksConfig", "gkeConfig", "aliConfig")


@dataclass
class RancherCluster:
    #: Such as c-m-7k2xq9vb. Empty if Rancher has not given it one yet.
    id: str
    name: str
    source: Item
    position: Position
    #: Whether a cluster of its name is here, or comes with this file.
    is_here: bool = False
    stored: Cluster | None = None
    isolates_projects: bool = False
    #: The level that it enforces in a namespace that has no label, if any.
    pod_security: str = ""


def read(export: Export, scope: Scope, in_file: Collection[str]) -> list[RancherCluster]:
    """`in_file` names the clusters that other documents of the file describe."""
    clusters: dict[str, RancherCluster] = {}
    for item in (*export["Cluster"], *export[PROVISIONED_CLUSTER]):
        rancher_id, title, where = _identify(item)
        cluster = RancherCluster(rancher_id, to_dns_label(title), item, where)
        # One cluster usually has an object in each API.
        twin = None if rancher_id else next((each for each in clusters.values() if each.name == cluster.name), None)
        cluster = twin or clusters.setdefault(rancher_id or cluster.name, cluster)
        _read_settings(cluster, item, export)
    stored = scope.find(cluster.name for cluster in clusters.values())
    for cluster in clusters.values():
        claim_name("cluster", cluster.id or cluster.name, cluster.name, cluster.position, export.report)
        found = stored.get(cluster.name)
        cluster.stored = found if found and not found.deleted_at else None
        cluster.is_here = bool(cluster.stored) or cluster.name in in_file
        if not cluster.is_here:
            reason = (
                "No cluster here has this name, so its projects come without quotas and namespaces. "
                "Import it under this name, and apply the file again."
            )
            export.note(cluster.position, f"Cluster {cluster.name}", reason)
    return list(clusters.values())


@dataclass(eq=False)
class ClusterDocument(Document):
    """Changes only the cluster's people. If it has none, the result still shows which cluster was meant."""

    roles: Roles = field(default_factory=Roles)
    has_all_bindings: bool = False

    def desired(self, current: Any) -> dict[str, Any]:
        applied = LastApplied()
        spec = self.roles.lists(Cluster, current, applied, is_whole=self.has_all_bindings)
        if current is None or applied == LastApplied.of(current) == LastApplied():
            return self.data
        annotations = current.annotations | {LAST_APPLIED: applied.model_dump_json(exclude_defaults=True)}
        return self.data | {"metadata": self.data["metadata"] | {"annotations": annotations}, "spec": spec}


def document_of(cluster: RancherCluster, roles: Roles, *, has_all_bindings: bool) -> Document:
    manifest, positions = new_manifest({"name": cluster.name}, {}), {"": cluster.position}
    return ClusterDocument(Cluster, manifest, cluster.source, positions, roles=roles, has_all_bindings=has_all_bindings)


def _identify(item: Item) -> tuple[str, str, Position]:
    """Returns a cluster's ID, the name that Rancher shows, and where that name is."""
    if title := text(item, "spec", "displayName"):
        return name_of(item), title, position(item, "spec.displayName")
    rancher_id = text(item, "status", "clusterName") or annotation(
        item, "provisioning.cattle.io/management-cluster-name"
    )
    # The object that mirrors an imported or hosted cluster is named by the ID.
    title = annotation(item, "provisioning.cattle.io/management-cluster-display-name") or name_of(item)
    return rancher_id, title, position(item, "metadata.name")


def _read_settings(cluster: RancherCluster, item: Item, export: Export) -> None:
    subject = f"Cluster {cluster.name}"
    cluster.isolates_projects |= export.flag(item, "spec.enableNetworkPolicy")
    template = text(item, "spec", POD_SECURITY_TEMPLATE)
    if template and template not in POD_SECURITY_TEMPLATES:
        reason = "Its Pod Security template is not read. Namespaces with no level of their own become restricted."
        export.note(position(item, f"spec.{POD_SECURITY_TEMPLATE}"), subject, reason)
    if template:
        cluster.pod_security = POD_SECURITY_TEMPLATES.get(template, "restricted")
    elif _has_cis_profile(at(item, "spec", "rkeConfig")):
        cluster.pod_security = "restricted"
    for key in PROVIDER_KEYS:
        if (config := at(item, "spec", key)) and not is_unset(config.plain()):
            reason = "These settings are not applied. An export builds no cluster, and changes only its people."
            export.note(position(item, f"spec.{key}"), subject, reason)


def _has_cis_profile(config: Item | None) -> bool:
    """With that profile, RKE2 enforces the restricted level in all namespaces but its own."""
    selected = (at(entry, "config") for entry in entries(config, "machineSelectorConfig"))
    return any(text(each, "profile").startswith("cis") for each in (at(config, "machineGlobalConfig"), *selected))
