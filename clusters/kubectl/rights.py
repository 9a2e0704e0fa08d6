"""Chooses the user and groups that the console impersonates for a user in a cluster.

The cluster's RBAC decides what they may do. The console checks namespaces too, since role bindings lag behind edits.
"""

from dataclasses import dataclass, field, replace

from clusters.kube.connection import Connection
from clusters.models import Cluster
from clusters.models.sharing import can_access, has_namespace, reads_all_of
from console.core.models import Tenant, User, Verb


class Refused(Exception):
    """A request that is not sent or not answered. `code` is the HTTP status for the caller."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Identity:
    """The user and groups to impersonate. With no name, the console acts as itself."""

    name: str = ""
    groups: tuple[str, ...] = ()

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        if not self.name:
            return []
        groups = [(b"impersonate-group", group.encode()) for group in self.groups]
        return [(b"impersonate-user", self.name.encode()), *groups]


@dataclass(frozen=True)
class Acting:
    """A user's access to one cluster."""

    user: User = field(compare=False)
    cluster: Cluster
    connection: Connection = field(compare=False, repr=False)
    identity: Identity
    #: Whether the user has all rights in the cluster.
    administers: bool
    #: Whether the user may read all of it, except Secrets.
    reads_all: bool = False

    def as_console(self) -> "Acting":
        return replace(self, identity=Identity())

    def for_reading(self) -> "Acting":
        """An administrator's pages read as the console, so that viewing creates no binding in a cluster."""
        return self.as_console() if self.administers else self


def user_name(name: str) -> str:
    return f"moorage:user:{name}"


def tenant_group(tenant: Tenant) -> str:
    """A tenant's administrators are members of all its namespaces, even in a cluster that only a superuser changes."""
    return f"moorage:tenant-administrators:{tenant.name}"


def cluster_group(cluster: Cluster) -> str:
    """Named by the uid, since two tenants may have imported the same cluster."""
    return f"moorage:cluster-administrators:{cluster.uid.hex[:12]}"


def viewer_group(cluster: Cluster) -> str:
    return f"moorage:cluster-viewers:{cluster.uid.hex[:12]}"


def acting(user: User, cluster: Cluster, namespace: str = "", verb: Verb = "view") -> Acting:
    """Returns the user's access, or raises Refused. For a request outside a namespace, only RBAC decides."""
    administers = cluster.is_accessible_to(user, "change")
    reads_all = not administers and reads_all_of(user, cluster)
    if not (administers or (reads_all and not (namespace and verb != "view"))):
        _require_namespace(user, cluster, namespace, verb, reads_all=reads_all)
    if cluster.custody or cluster.deleted_at:
        raise Refused(503, "This console no longer manages the cluster.")
    connection = cluster.connection
    if not connection:
        raise Refused(503, f"The API server of {cluster} is not up yet.")
    groups = []
    if administers:
        groups.append(cluster_group(cluster))
    elif user.is_staff:
        groups.append(tenant_group(cluster.tenant))
    if reads_all or (user.is_auditor and namespace and not user.is_staff):
        groups.append(viewer_group(cluster))
    return Acting(user, cluster, connection, Identity(user_name(user.name), tuple(groups)), administers, reads_all)


def _require_namespace(user: User, cluster: Cluster, namespace: str, verb: Verb, *, reads_all: bool) -> None:
    if namespace and has_namespace(user, cluster, verb, namespace=namespace):
        return
    if not can_access(user, cluster):
        raise Refused(403, f"None of your projects has a namespace on {cluster}.")
    if reads_all:
        raise Refused(403, f"You can read all of {cluster}, but you are no member of the namespace '{namespace}'.")
    if namespace and verb != "view" and has_namespace(user, cluster, "view", namespace=namespace):
        raise Refused(403, f"You are a viewer in the namespace '{namespace}', which only its members can change.")
    if namespace:
        raise Refused(403, f"The namespace '{namespace}' is in none of your projects.")
