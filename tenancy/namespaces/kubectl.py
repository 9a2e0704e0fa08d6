"""What projects add to kubectl through the console: listing and revoking its tokens, and a hint for rejected pods."""

import re
from uuid import UUID

from django.db.models import Q

from clusters.models import Cluster, KubectlToken, sharing
from console.core.models import NOTHING, ResourceQuerySet, User
from console.core.resource import deletion, writes
from console.core.values.problems import Conflict
from tenancy.models import Namespace, Project
from tenancy.values import amounts

from . import access

ABOVE_LIMIT = re.compile(r"must be less than or equal to (cpu|memory|ephemeral-storage) limit of ([0-9.]+[KMGTkm]?i?)")


def tokens_of(project: Project) -> ResourceQuerySet[KubectlToken]:
    """Returns the active tokens of the project's users for its clusters, and administrators' for its namespaces."""
    records = project.namespaces.filter(deleted_at=None, detached=False)
    by_cluster: dict[UUID, list[str]] = {}
    for cluster_uid, namespace in records.values_list("cluster", "namespace"):
        by_cluster.setdefault(cluster_uid, []).append(namespace)
    starts_here = NOTHING
    for cluster_uid, namespaces in by_cluster.items():
        starts_here |= Q(cluster=cluster_uid, namespace__in=namespaces)
    is_staff = Q(user__is_superuser=True) | Q(user__is_administrator=True) | Q(user__administrator_by_group=True)
    opens_project = Q(cluster__in=by_cluster, user__name__in=project.roles()) | (starts_here & is_staff)
    return KubectlToken.objects.filter(opens_project, KubectlToken.in_phase("Active"))


def may_revoke(actor: User, token: KubectlToken) -> bool:
    """A token opens all of its user's namespaces on the cluster, so revoking it takes membership of them all."""
    if token.is_accessible_to(actor, "change"):
        return True
    if token.user.is_staff or sharing.reads_all_of(token.user, token.cluster):
        return False
    own = set(access.open_to(actor, "change").filter(cluster=token.cluster_id).values_list("namespace", flat=True))
    return bool(own) and sharing.namespaces(token.user, token.cluster) <= own


def revoke(actor: User, project: Project, token_uid: UUID) -> None:
    with writes.tenant_lock(project):
        for token in tokens_of(project).filter(pk=token_uid).for_display():
            if not may_revoke(actor, token):
                raise Conflict(f"Only {token.user} or an administrator can revoke this kubeconfig.")
            deletion.drop(token, actor)


def container_defaults_hint(cluster: Cluster, namespace: str, error: str) -> str:
    """Explains an API server error that the namespace's default container limit caused. Otherwise returns ""."""
    match = ABOVE_LIMIT.search(error)
    if not match:
        return ""
    name, limit = match.groups()
    record = Namespace.objects.filter(cluster=cluster, namespace=namespace, detached=False).first()
    default = record and record.effective_defaults()["limits"].get(name)
    if not (default and amounts.QUANTITY.fullmatch(limit) and amounts.parse(default) == amounts.parse(limit)):
        return ""
    return (
        f"A container that names no {name} limit gets this namespace's default of {default}. "
        "Give it a limit of its own, or raise the container defaults of the namespace or its project in Moorage."
    )
