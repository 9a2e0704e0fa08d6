from .credentials import CloudCredential
from .drivers import NodeDriver
from .etcd import EtcdCluster
from .nodes import Node
from .pools import NodePool
from .templates import NodeTemplate

__all__ = ["CloudCredential", "EtcdCluster", "Node", "NodeDriver", "NodePool", "NodeTemplate"]
