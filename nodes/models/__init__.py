from .addons import AddOn
from .credentials import CloudCredential
from .drivers import NodeDriver
from .etcd import EtcdCluster
from .nodes import ConditionSpan, Node
from .pools import NodePool
from .snapshots import Snapshot
from .templates import NodeTemplate

__all__ = [
    "AddOn",
    "CloudCredential",
    "ConditionSpan",
    "EtcdCluster",
    "Node",
    "NodeDriver",
    "NodePool",
    "NodeTemplate",
    "Snapshot",
]
