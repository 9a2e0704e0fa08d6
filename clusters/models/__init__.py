from .clusters import CONDITIONS, Cluster, ClusterPart, ConsoleKey
from .endpoints import PublicEndpoint
from .grants import AccessGrant
from .tokens import KubectlToken

__all__ = ["CONDITIONS", "AccessGrant", "Cluster", "ClusterPart", "ConsoleKey", "KubectlToken", "PublicEndpoint"]
