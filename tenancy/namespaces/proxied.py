"""The kubeconfigs that reach a project's namespaces through the console."""

from uuid import UUID

from django.db.models import Q

from clusters.models import KubectlToken, sharing
from console.core.models import NOTHING, ResourceQuerySet, User
from console.core.resource import deletion, writes
from console.core.values.problems import Conflict
from tenancy.models import Project

from . import people


def tokens_of(project: Project) -> ResourceQuerySet[KubectlToken]:
    """The valid tokens of its people for the clusters of its namespaces, and administrators' that start in one."""
    records = project.namespaces.filter(deleted_at=None, detached=False)
    places: dict[UUID, list[str]] = {}
    for cluster_uid, namespace in records.values_list("cluster", "namespace"):
        places.setdefault(cluster_uid, []).append(namespace)
    starts_here = NOTHING
    for cluster_uid, namespaces in places.items():
        starts_here |= Q(cluster=cluster_uid, namespace__in=namespaces)
    is_staff = Q(user__is_superuser=True) | Q(user__is_administrator=True) | Q(user__administrator_by_group=True)
    opening = Q(cluster__in=places, user__name__in=project.roles()) | (starts_here & is_staff)
    return KubectlToken.objects.filter(opening, KubectlToken.in_phase("Active"))


def may_revoke(actor: User, token: KubectlToken) -> bool:
    """A token opens all of its user's namespaces on the cluster, so a member must be a member of them all."""
    if token.is_open_to(actor, "change"):
        return True
    if token.user.is_staff:
        return False
    own = set(people.open_to(actor, "change").filter(cluster=token.cluster_id).values_list("namespace", flat=True))
    return bool(own) and sharing.namespaces(token.user, token.cluster) <= own


def revoke(actor: User, project: Project, token_uid: UUID) -> None:
    with writes.exclusively(project):
        for token in tokens_of(project).filter(pk=token_uid).for_display():
            if not may_revoke(actor, token):
                raise Conflict(f"Only {token.user} or an administrator can revoke this kubeconfig.")
            deletion.drop(token, actor)
