"""As whom a person acts in a cluster.

The cluster's RBAC has the last word. The console checks namespaces as well, since bindings follow a moment later.
"""

from dataclasses import dataclass, field, replace

from clusters.kube.connection import Connection
from clusters.models import Cluster
from clusters.models.sharing import has_namespace, may_enter
from console.core.models import Tenant, User, Verb


class Refused(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Identity:
    """With no name, it is the console's own."""

    name: str = ""
    groups: tuple[str, ...] = ()

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        groups = [(b"impersonate-group", group.encode()) for group in self.groups]
        return [(b"impersonate-user", self.name.encode()), *groups] if self.name else []


@dataclass(frozen=True)
class Acting:
    user: User = field(compare=False)
    cluster: Cluster
    connection: Connection = field(compare=False, repr=False)
    identity: Identity
    #: Whether they have all rights in the cluster.
    administers: bool

    def as_console(self) -> "Acting":
        return replace(self, identity=Identity())

    def for_looking(self) -> "Acting":
        """An administrator's pages read as the console, so that a look puts nothing in an imported cluster."""
        return self.as_console() if self.administers else self


def user_name(name: str) -> str:
    return f"moorage:user:{name}"


def tenant_group(tenant: Tenant) -> str:
    """A tenant's administrators are members of all its namespaces, even in a cluster that only a superuser changes."""
    return f"moorage:tenant-administrators:{tenant.name}"


def cluster_group(cluster: Cluster) -> str:
    """By its key, since two tenants may have imported the same cluster."""
    return f"moorage:cluster-administrators:{cluster.uid.hex[:12]}"


def acting(user: User, cluster: Cluster, namespace: str = "", verb: Verb = "view") -> Acting:
    """Raises Refused. Outside a namespace, the cluster alone decides."""
    administers = cluster.is_open_to(user, "change")
    if not (administers or (namespace and has_namespace(user, cluster, verb, namespace=namespace))):
        if not may_enter(user, cluster):
            raise Refused(403, f"None of your projects has a namespace on {cluster}.")
        if namespace and verb != "view" and has_namespace(user, cluster, "view", namespace=namespace):
            raise Refused(403, f"You are a viewer in the namespace '{namespace}', which only its members can change.")
        if namespace:
            raise Refused(403, f"The namespace '{namespace}' is in none of your projects.")
    if cluster.custody or cluster.deleted_at:
        raise Refused(503, "This console no longer manages the cluster.")
    if not (connection := cluster.connection):
        raise Refused(503, f"The API server of {cluster} is not up yet.")
    groups = (cluster_group(cluster),) if administers else (tenant_group(cluster.tenant),) * user.is_staff
    return Acting(user, cluster, connection, Identity(user_name(user.name), groups), administers)
