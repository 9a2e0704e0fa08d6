from clusters.endpoints import mirror
from clusters.models import Cluster
from console.core import kinds
from nodes.models import Node
from tenancy.models import Namespace

from . import endpoints
from .places import TAB
from .tab import WorkloadsTab


def add_tabs() -> None:
    panel = kinds.Panel("site/workloads/endpoint_panel.html", endpoints.panel, order=25)
    for model in (Cluster, Node, Namespace):
        kinds.extend(model, TAB, "Workloads", WorkloadsTab, panel)


def connect() -> None:
    mirror.changed.connect(endpoints.tell_namespaces)
