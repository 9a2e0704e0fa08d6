"""Reads Rancher's projects, each of which becomes a top-level project with one cluster."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from console.core.formats.yaml_reader import Item
from console.core.resource.lookup import Scope
from console.core.values.problems import REQUIRED, Invalid, Problem
from console.site.apply.documents import Document, Position, new_manifest
from console.site.apply.naming import to_dns_label
from tenancy.models import Project
from tenancy.models.networks import isolation_by_cluster
from tenancy.values.amounts import Hard

from . import quotas
from .clusters import RancherCluster
from .export import Export, at, label, name_of, position, text
from .marks import LAST_APPLIED, RANCHER_ID, LastApplied, merged_metadata, own_metadata
from .roles import Roles

SYSTEM_LABEL = "authz.management.cattle.io/system-project"
DEFAULT_LABEL = "authz.management.cattle.io/default-project"
QUOTA, NAMESPACE_QUOTA = "resourceQuota", "namespaceDefaultResourceQuota"
CONTAINER_DEFAULTS = "containerDefaultResourceLimit"
SPEC_KEYS = ("displayName", "description", "clusterName", QUOTA, NAMESPACE_QUOTA, CONTAINER_DEFAULTS)


@dataclass(eq=False)
class ProjectDocument(Document):
    #: CLUSTER:PROJECT, as bindings and namespaces refer to it.
    rancher_id: str = ""
    applied: LastApplied = field(default_factory=LastApplied)
    #: Its limits on its cluster, or None if it has no cluster here.
    hard: Hard | None = None
    roles: Roles = field(default_factory=Roles)
    #: Whether the file has the project and its bindings, so that a binding that it lacks has been removed.
    has_all_bindings: bool = False
    is_in_file: bool = True

    def desired(self, current: Any) -> dict[str, Any]:
        if current and (current.annotations.get(RANCHER_ID) != self.rancher_id or current.parent_project_id):
            raise Invalid(Problem("metadata.name", "This project was changed meanwhile. Apply the file again."))
        applied = self.applied.model_copy()
        spec = self.data["spec"] | self.roles.lists(Project, current, applied, is_whole=self.has_all_bindings)
        if self.hard is not None and self.is_in_file:
            spec["clusters"] = (current.clusters if current else {}) | {applied.cluster: {"hard": self.hard}}
        metadata = merged_metadata(self.data["metadata"], current)
        metadata["annotations"][LAST_APPLIED] = applied.model_dump_json(exclude_defaults=True)
        return self.data | {"metadata": metadata, "spec": spec}


@dataclass
class Projects:
    """By Rancher's ID."""

    documents: dict[str, ProjectDocument] = field(default_factory=dict)
    #: The System projects, which hold what Rancher and Kubernetes run themselves.
    system: set[str] = field(default_factory=set)


def read(export: Export, scope: Scope, clusters: Iterable[RancherCluster], names_in_file: Iterable[str]) -> Projects:
    """Also returns the projects of earlier exports, since a binding or a namespace may name one."""
    projects, by_id = Projects(), {cluster.id: cluster for cluster in clusters if cluster.id}
    stored = list(scope.rows().filter(tenant=scope.tenant))
    marked = [project for project in stored if RANCHER_ID in project.annotations and not project.deleted_at]
    # Members can annotate sub-projects, so only a top-level project's mark can be trusted.
    earlier = {project.annotations[RANCHER_ID]: project for project in marked if not project.parent_project_id}
    moved = {project.annotations[RANCHER_ID] for project in marked} - earlier.keys()
    taken = {project.name for project in stored} | set(names_in_file)
    titles = Counter(map(_short_name, export["Project"]))
    for item in export["Project"]:
        cluster_id = text(item, "spec", "clusterName") or text(item, "metadata", "namespace")
        rancher_id, cluster = f"{cluster_id}:{name_of(item)}", by_id.get(cluster_id)
        where, subject = position(item, "metadata.name"), f"Project {_title(item)} ({rancher_id})"
        is_default = label(item, DEFAULT_LABEL) == "true"
        if not cluster_id:
            export.report.error(position(item, "spec.clusterName"), REQUIRED)
        elif rancher_id in projects.documents:
            export.report.error(where, f"This project is also on line {projects.documents[rancher_id].source.line}.")
        elif label(item, SYSTEM_LABEL) == "true":
            projects.system.add(rancher_id)
            export.note(where, subject, "Left out with its namespaces, which belong to the cluster's administrators.")
        elif rancher_id in moved:
            export.note(where, subject, f"Left alone, since a sub-project here has this ID in {RANCHER_ID}.")
        elif is_default and not (cluster and cluster.is_here) and rancher_id not in earlier:
            export.note(where, subject, "Left out until its cluster is here.")
        else:
            match = earlier.get(rancher_id)
            is_ambiguous = is_default or titles[_short_name(item)] > 1
            name = (
                match.name if match else _free_name(item, cluster.name if cluster else cluster_id, is_ambiguous, taken)
            )
            taken.add(name)
            document = projects.documents[rancher_id] = _document(item, name, rancher_id, export)
            document.applied.cluster = LastApplied.of(match).cluster
            document.applied.pod_security = LastApplied.of(match).pod_security
            _place(document, cluster, match, scope, export)
    for rancher_id in earlier.keys() - projects.documents.keys():
        projects.documents[rancher_id] = _from_stored(earlier[rancher_id], export.first_line or 1)
    return projects


def _document(item: Item, name: str, rancher_id: str, export: Export) -> ProjectDocument:
    export.check_keys(item, "", ("apiVersion", "kind", "metadata", "spec", "status"))
    export.check_keys(item, "spec", SPEC_KEYS)
    metadata = {"name": name, **own_metadata(item, rancher_id, text(item, "spec", "description"))}
    positions = {"": position(item, "metadata.name"), "spec.clusters": position(item, f"spec.{QUOTA}")}
    data = new_manifest(metadata, {"displayName": _title(item)[:200]})
    document = ProjectDocument(Project, data, item, positions, rancher_id=rancher_id)
    try:
        document.hard = quotas.read_quota(at(item, "spec", QUOTA), f"spec.{QUOTA}")
        namespace_quota = quotas.read_quota(at(item, "spec", NAMESPACE_QUOTA), f"spec.{NAMESPACE_QUOTA}")
        defaults = quotas.read_defaults(at(item, "spec", CONTAINER_DEFAULTS), f"spec.{CONTAINER_DEFAULTS}")
    except Invalid as invalid:
        export.report.errors += invalid.problems
        return document
    data["spec"]["containerDefaults"] = defaults
    document.applied.namespace_quota = dict(sorted(namespace_quota.items()))
    if namespace_quota:
        reason = "This applies to the namespaces that come along. A new namespace here states its own quota."
        export.note(position(item, f"spec.{NAMESPACE_QUOTA}"), f"Project {name}", reason)
    return document


def _place(
    document: ProjectDocument, cluster: RancherCluster | None, match: Project | None, scope: Scope, export: Export
) -> None:
    """Gives the project its cluster, with what that enforces for all its projects."""
    where, subject = position(document.source, "spec.clusterName"), f"Project {document.name}"
    if cluster and cluster.is_here:
        document.applied.cluster, document.applied.pod_security = cluster.name, cluster.pod_security
    elif not (match and document.applied.cluster in match.clusters):
        document.hard = None
        if not cluster:
            reason = "It comes without its quota and namespaces, since its Cluster is not in the file."
            export.note(where, subject, reason)
    if cluster and cluster.is_here and cluster.isolates_projects:
        enforced = isolation_by_cluster(scope.tenant.pk, [cluster.name]).get(cluster.name)
        if enforced and enforced.status is False:
            export.note(where, subject, f"It is not isolated, as it was in Rancher. {enforced.message}")
        else:
            document.set_spec("networkIsolation", "true", where)


def _from_stored(project: Project, line: int) -> ProjectDocument:
    applied = LastApplied.of(project)
    return ProjectDocument(
        Project,
        new_manifest({"name": project.name, "labels": {}, "annotations": {}}, {}),
        Item(None, line),
        {"": Position("", line)},
        rancher_id=project.annotations[RANCHER_ID],
        applied=applied,
        hard=project.limits.get(applied.cluster),
        is_in_file=False,
    )


def _title(item: Item) -> str:
    return text(item, "spec", "displayName") or name_of(item)


def _short_name(item: Item) -> str:
    return to_dns_label(_title(item)) or to_dns_label(name_of(item))


def _free_name(item: Item, cluster_name: str, is_ambiguous: bool, taken: set[str]) -> str:
    """A project of the same name is never joined, since each one's people would get the other's namespaces."""
    short = _short_name(item)
    qualified = to_dns_label(f"{cluster_name}-{short}")
    candidates = [qualified] if is_ambiguous else [short, qualified]
    unique = to_dns_label(f"{qualified[:40]}-{name_of(item)[-20:]}")
    return next((name for name in candidates if name not in taken), unique)
