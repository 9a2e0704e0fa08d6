from .clusters import CONDITIONS, Cluster, ClusterPart, ConsoleKey
from .endpoints import PublicEndpoint
from .grants import AccessGrant, Grant, Holder, Revocation
from .templates import ClusterTemplate, TemplateRevision
from .tokens import KubectlToken

__all__ = [
    "CONDITIONS",
    "AccessGrant",
    "Cluster",
    "ClusterPart",
    "ClusterTemplate",
    "ConsoleKey",
    "Grant",
    "Holder",
    "KubectlToken",
    "PublicEndpoint",
    "Revocation",
    "TemplateRevision",
]
