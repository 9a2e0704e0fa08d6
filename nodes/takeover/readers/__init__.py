from .base import Draft, Reader
from .kubeadm import Kubeadm
from .moorage import Moorage
from .rke import Rke

#: The first that recognises a cluster reads it.
READERS: tuple[type[Reader], ...] = (Moorage, Rke, Kubeadm)

__all__ = ["READERS", "Draft", "Reader"]
