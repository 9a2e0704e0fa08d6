from .apps import App
from .configmaps import ConfigMap
from .emigrations import NsEmigration
from .grants import NamespaceGrant
from .namespaces import Namespace
from .networks import ClusterNetwork
from .platforms import Platform
from .projects import Project, ProjectPart
from .quota_requests import QuotaRequest
from .registry import ChartGroup, ImageNamespace, RegistrySpace
from .service_accounts import ServiceAccount

__all__ = [
    "App",
    "ChartGroup",
    "ClusterNetwork",
    "ConfigMap",
    "ImageNamespace",
    "Namespace",
    "NamespaceGrant",
    "NsEmigration",
    "Platform",
    "Project",
    "ProjectPart",
    "QuotaRequest",
    "RegistrySpace",
    "ServiceAccount",
]
