from .clusters import CONDITIONS, Cluster, ClusterPart, ConsoleKey
from .endpoints import PublicEndpoint
from .grants import AccessGrant, Grant, Holder, Revocation
from .tokens import KubectlToken

__all__ = [
    "CONDITIONS",
    "AccessGrant",
    "Cluster",
    "ClusterPart",
    "ConsoleKey",
    "Grant",
    "Holder",
    "KubectlToken",
    "PublicEndpoint",
    "Revocation",
]
