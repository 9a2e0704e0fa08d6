from .clusters import CONDITIONS, AccessGrant, Cluster, ClusterPart, ConsoleKey
from .endpoints import PublicEndpoint
from .tokens import KubectlToken

__all__ = ["CONDITIONS", "AccessGrant", "Cluster", "ClusterPart", "ConsoleKey", "KubectlToken", "PublicEndpoint"]
