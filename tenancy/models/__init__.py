from .apps import App
from .configmaps import ConfigMap
from .emigrations import NsEmigration
from .grants import NamespaceGrant
from .namespaces import Namespace
from .networks import ClusterNetwork
from .platforms import Platform
from .projects import Project, ProjectPart
from .registry import ChartGroup, ImageNamespace, RegistrySpace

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
    "RegistrySpace",
]
