"""Which clusters and namespaces are open to a user, through projects and the roles of clusters."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import Q, QuerySet

from console.core.models import NOTHING, User, Verb

from .clusters import Cluster

#: A higher app appends a function at startup. It returns the namespaces on which a user has a verb, as a queryset with
#: the columns `cluster` and `namespace`.
shared_namespaces: list[Callable[[User, Verb], QuerySet[Any]]] = []


def namespaces(user: User, cluster: Cluster) -> set[str]:
    querysets = (rows(user, "view").filter(cluster=cluster) for rows in shared_namespaces)
    return {name for rows in querysets for name in rows.values_list("namespace", flat=True)}


def accessible_to(user: User) -> Q:
    """Selects the clusters that a user may hold a token for."""
    shared = (Q(pk__in=rows(user, "view").values("cluster")) for rows in shared_namespaces)
    if user.is_superuser:
        return Q()
    return reduce(or_, shared, Q(tenant=user.tenant_id) if user.sees_whole_tenant else Cluster.listing(user))


def reads_all_of(user: User, cluster: Cluster) -> bool:
    """Whether the user may read the whole cluster. On local hosts, an auditor reads no more than an administrator."""
    audited = Q(tenant=user.tenant_id, superuser_only=False) if user.is_auditor else NOTHING
    return Cluster.objects.for_user(user).filter(Cluster.listing(user) | audited, pk=cluster.pk).exists()


def can_access(user: User, cluster: Cluster) -> bool:
    return user.is_active and Cluster.objects.filter(accessible_to(user), pk=cluster.pk).exists()


def has_namespace(user: User, cluster: Cluster, verb: Verb, **filters: str) -> bool:
    return any(rows(user, verb).filter(cluster=cluster, **filters).exists() for rows in shared_namespaces)
