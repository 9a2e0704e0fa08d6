"""Reads what `kubectl get` returns on a Rancher server: its people, projects, quotas and role bindings."""

from django.http import Http404

from clusters.models import Cluster
from console.core.models import Resource, User
from console.core.resource.lookup import Scope
from console.core.values.problems import Invalid, Problem
from console.site.apply.documents import Document, Options
from tenancy.models import Namespace, Project

from . import clusters, namespaces, projects, roles, users
from .export import CLUSTER_BINDING, OTHER, PROJECT_BINDING, Export, name_of, position, text

__all__ = ["Export", "read"]


def read(export: Export, others: list[Document], options: Options) -> list[Document]:
    """`others` are the documents of the file that are not part of the export."""
    if export.first_line is None:
        export.report.warnings += export.warnings()
        return []
    actor = options.actor
    if not (actor and actor.is_staff):
        raise Invalid(Problem("", "Only an administrator can apply a Rancher export.", export.first_line))

    def scope(model: type[Resource]) -> Scope:
        return Scope(actor, model, options.tenant, "")

    def names_in_file(model: type[Resource]) -> set[str]:
        return {document.name for document in others if document.model is model}

    try:
        found = clusters.read(export, scope(Cluster), names_in_file(Cluster))
    except Http404 as missing:
        raise Invalid(Problem("tenant", str(missing))) from None
    people = users.read(export, scope(User))
    known = projects.read(export, scope(Project), found, names_in_file(Project))
    names = {each.id: each.name for each in found} | {key: each.name for key, each in known.documents.items()}
    stored = [each for each in found if each.stored and each.name not in names_in_file(Cluster)]
    editable = {each.id for each in stored if each.stored and each.stored.is_accessible_to(actor, "change")}
    bound = roles.read(export, people, known.documents.keys() | editable, names)
    bindings_of = {text(item, "clusterName") for item in export[CLUSTER_BINDING]} & editable
    documents = [clusters.document_of(each, bound[each.id], has_all_bindings=each.id in bindings_of) for each in stored]
    documents += people.documents
    for rancher_id, project in known.documents.items():
        if project.is_in_file or rancher_id in bound:
            project.roles = bound[rancher_id]
            project.has_all_bindings = project.is_in_file and bool(export[PROJECT_BINDING])
            documents.append(project)
    documents += namespaces.read(export, scope(Namespace), found, known)
    for item in export[OTHER]:
        export.note(position(item, "kind"), f"{text(item, 'kind')} {name_of(item)}", "Left out: it has no equal here.")
    export.report.warnings += export.warnings()
    return documents
