from .credentials import CloudCredential
from .drivers import NodeDriver
from .nodes import Node
from .pools import NodePool
from .templates import NodeTemplate

__all__ = ["CloudCredential", "Node", "NodeDriver", "NodePool", "NodeTemplate"]
