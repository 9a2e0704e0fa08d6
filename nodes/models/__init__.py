from .machines import Node, NodePool
from .templates import NodeDriver, NodeTemplate

__all__ = ["Node", "NodeDriver", "NodePool", "NodeTemplate"]
