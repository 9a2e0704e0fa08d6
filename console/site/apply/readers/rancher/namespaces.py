"""Puts each namespace, from the file or from its running cluster, in the project that its annotation names."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from console.core.formats.yaml_reader import Item, Reader
from console.core.resource.lookup import Scope
from console.core.values.problems import Invalid, Problem
from console.site.apply.documents import Document, Position, new_manifest
from tenancy.models import Namespace
from tenancy.models.namespaces import is_system_namespace
from tenancy.values import amounts, container_defaults
from tenancy.values.amounts import Hard

from . import live, quotas
from .clusters import RancherCluster
from .export import PROJECT_ID, Export, annotation, entries, label, name_of, position, text
from .projects import ProjectDocument, Projects

QUOTA = "field.cattle.io/resourceQuota"
CONTAINER_DEFAULTS = "field.cattle.io/containerDefaultResourceLimit"
STATUS = "cattle.io/status"
ENFORCE = "pod-security.kubernetes.io/enforce"
MAX_ANNOTATION_VALUES = 1000


@dataclass
class Found:
    item: Item
    #: Its annotation's, or its project's if it is only in the cluster.
    position: Position
    #: The level that its label enforces.
    level: str

    @property
    def project_id(self) -> str:
        return annotation(self.item, PROJECT_ID)

    @property
    def key(self) -> tuple[str, str]:
        """Its cluster's ID, and its name."""
        return self.project_id.partition(":")[0], name_of(self.item)

    @property
    def subject(self) -> str:
        return f"Namespace {name_of(self.item)} of {self.project_id}"


class NamespaceDocument(Document):
    def desired(self, current: Any) -> dict[str, Any]:
        """Once it is here, only its quota and container defaults follow Rancher."""
        if not current:
            return self.data
        initial = ("adopt", "podSecurity")
        return self.data | {"spec": {key: value for key, value in self.data["spec"].items() if key not in initial}}

    def locate(self, problem: Problem) -> Problem:
        located = super().locate(problem)
        return replace(located, message=f"Namespace {self.text('spec', 'namespace')}: {located.message}")


def read(export: Export, scope: Scope, clusters: Iterable[RancherCluster], projects: Projects) -> Iterator[Document]:
    found: dict[tuple[str, str], Found] = {}
    for item in export["Namespace"]:
        where = position(item, f"metadata.annotations.{PROJECT_ID}")
        namespace = Found(item, where, label(item, ENFORCE))
        if not namespace.project_id:
            export.note(position(item, "metadata.name"), f"Namespace {name_of(item)}", "Left out: it has no project.")
        elif (first := found.setdefault(namespace.key, namespace)) is not namespace:
            export.report.error(where, f"The namespace '{name_of(item)[:80]}' is also on line {first.item.line}.")
    for running in _running(export, scope, clusters, projects):
        listed = found.setdefault(running.key, running)
        if listed.project_id == running.project_id:
            listed.level = running.level or listed.level
        else:
            export.note(listed.position, listed.subject, "It is in another project by now, which counts instead.")
            found[running.key] = running
    records = scope.rows().filter(tenant=scope.tenant, detached=False, namespace__in=[name for _, name in found])
    stored = {(record.cluster_name, record.namespace): record for record in records}
    for namespace in found.values():
        if namespace.project_id in projects.system:
            continue
        project = projects.documents.get(namespace.project_id)
        record = stored.get((project.applied.cluster, name_of(namespace.item))) if project else None
        try:
            if reason := _why_left_out(namespace, project, record):
                export.note(namespace.position, namespace.subject, reason)
            elif project:
                yield _document(namespace, project, record, export)
        except Invalid as invalid:
            # Whoever can edit a namespace can write anything in its annotations, which must not block the others.
            problem = invalid.problems[0]
            export.note(namespace.position, namespace.subject, f"Left out. {problem.field}: {problem.message}")


def _running(export: Export, scope: Scope, clusters: Iterable[RancherCluster], projects: Projects) -> Iterator[Found]:
    with_projects = {key.partition(":")[0] for key, project in projects.documents.items() if project.is_in_file}
    readable, connections = [], []
    for cluster in clusters:
        if not (cluster.is_here and cluster.id in with_projects):
            continue
        if not (cluster.stored and (connection := cluster.stored.connection)):
            _note_unlisted(cluster, "Moorage has no connection to it yet.", export)
        elif not cluster.stored.is_accessible_to(scope.user, "change"):
            _note_unlisted(cluster, "You may not change it.", export)
        else:
            readable.append(cluster)
            connections.append(connection)
    for cluster, listed in zip(readable, live.list_namespaces(connections), strict=True):
        if isinstance(listed, str):
            _note_unlisted(cluster, listed, export)
            continue
        for metadata in listed:
            project = projects.documents.get(metadata["annotations"][PROJECT_ID])
            where = project.positions[""] if project and project.is_in_file else cluster.position
            item = _as_item({"metadata": metadata}, where.line or 1)
            namespace = Found(item, where, label(item, ENFORCE))
            if namespace.key[0] == cluster.id:
                yield namespace
            else:
                export.note(cluster.position, namespace.subject, "Left out, since that project is another cluster's.")


def _note_unlisted(cluster: RancherCluster, cause: str, export: Export) -> None:
    reason = f"Its namespaces could not be listed, so only those in the file come along. {cause}"
    export.note(cluster.position, f"Cluster {cluster.name}", reason)


def _why_left_out(namespace: Found, project: ProjectDocument | None, record: Namespace | None) -> str:
    if is_system_namespace(name_of(namespace.item)):
        return "Left out, since a system namespace cannot belong to a project here."
    if project is None:
        return "Left out, since its project is not here and does not come with the file."
    if project.hard is None:
        return "Left out until its cluster is here."
    if record and (record.project.name != project.name or record.deleted_at):
        return "Left alone, since it is in another project here, or is being deleted."
    for condition in entries(_json_annotation(namespace, STATUS), "Conditions"):
        if (text(condition, "Type"), text(condition, "Status")) == ("ResourceQuotaValidated", "False"):
            return "Left out, since Rancher found that its quota does not fit in its project."
    return ""


def _document(namespace: Found, project: ProjectDocument, record: Namespace | None, export: Export) -> Document:
    hard = _quota(namespace, project)
    defaults = quotas.read_defaults(_json_annotation(namespace, CONTAINER_DEFAULTS), CONTAINER_DEFAULTS)
    if any(container_defaults.violations(defaults, hard)):
        export.note(
            namespace.position, namespace.subject, "Its container defaults are left out: they exceed its quota."
        )
        defaults = {}
    level = namespace.level or project.applied.pod_security
    if level not in ("", *Namespace.PodSecurity.values):
        raise Invalid(Problem(ENFORCE, f"'{level[:80]}' is no Pod Security level."))
    if not (level or record):
        reason = "It gets the Pod Security level baseline, which refuses new pods that are privileged or use the host."
        export.note(namespace.position, namespace.subject, reason)
    name, cluster_name = name_of(namespace.item), project.applied.cluster
    spec = {
        "clusterName": cluster_name,
        "namespace": name,
        "hard": hard,
        "containerDefaults": defaults,
        "podSecurity": level or Namespace.PodSecurity.BASELINE.value,
        "adopt": "true",
    }
    metadata = {"name": record.name if record else f"{cluster_name}-{name}", "namespace": project.name}
    return NamespaceDocument(Namespace, new_manifest(metadata, spec), namespace.item, {"": namespace.position})


def _quota(namespace: Found, project: ProjectDocument) -> Hard:
    """As in Rancher, a namespace overrides its project's default, but only for resources that the project limits."""
    own = quotas.read_quota(_json_annotation(namespace, QUOTA), QUOTA)
    given = {amounts.key(name): amount for name, amount in (*project.applied.namespace_quota.items(), *own.items())}
    limited = {**project.applied.namespace_quota, **(project.hard or {})}
    if missing := [name for name in limited if amounts.key(name) not in given]:
        raise Invalid(Problem(QUOTA, f"Its project limits {', '.join(missing)}, and it has no such limit."))
    return {name: given[amounts.key(name)] for name in limited}


def _json_annotation(namespace: Found, key: str) -> Item | None:
    documents = Reader(key, MAX_ANNOTATION_VALUES).read(annotation(namespace.item, key))
    return documents[0] if documents else None


def _as_item(value: Any, line: int) -> Item:
    if isinstance(value, dict):
        return Item({key: _as_item(inner, line) for key, inner in value.items()}, line)
    return Item(value, line)
