from .groups import Group
from .hosts import Host
from .places import HostCluster, Location

__all__ = ["Group", "Host", "HostCluster", "Location"]
