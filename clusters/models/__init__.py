from .clusters import CONDITIONS, AccessGrant, Cluster, ClusterPart, ConsoleKey
from .tokens import KubectlToken

__all__ = ["CONDITIONS", "AccessGrant", "Cluster", "ClusterPart", "ConsoleKey", "KubectlToken"]
