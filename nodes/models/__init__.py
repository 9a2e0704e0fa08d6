from .addons import AddOn
from .checks import ClusterCheck
from .credentials import CloudCredential
from .drivers import NodeDriver
from .etcd import EtcdCluster
from .fleet import FleetUpdate
from .health import HostHealth
from .nodes import ConditionSpan, Node
from .operations import Operation
from .pools import NodePool
from .releases import KubernetesRelease, ReleaseSource
from .snapshots import Snapshot
from .takeovers import Takeover
from .templates import NodeTemplate

__all__ = [
    "AddOn",
    "CloudCredential",
    "ClusterCheck",
    "ConditionSpan",
    "EtcdCluster",
    "FleetUpdate",
    "HostHealth",
    "KubernetesRelease",
    "Node",
    "NodeDriver",
    "NodePool",
    "NodeTemplate",
    "Operation",
    "ReleaseSource",
    "Snapshot",
    "Takeover",
]
