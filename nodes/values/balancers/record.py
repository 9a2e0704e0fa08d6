"""The observed state of a cluster's load balancers."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Self

from django.utils import timezone
from pydantic import BaseModel

#: A key in `Node.applied`. Its value is the address itself, where other keys hold a digest.
VIRTUAL_ADDRESS = "virtual-address"
#: Longer than it takes to notice that the previously active host is gone.
FAILOVER_GRACE = timedelta(seconds=45)

State = Literal["Waiting", "Active", "Standby", "Down"]


class Observation(BaseModel, frozen=True):
    state: State = "Waiting"
    #: The MAC of the interface that has the address, or would take it.
    mac: str = ""
    #: Why it is down.
    cause: str = ""
    since: datetime | None = None


@dataclass(frozen=True)
class Balancers:
    nodes: list[Any]

    @classmethod
    def of(cls, cluster: Any) -> Self:
        """Makes no query for a cluster that has no address."""
        if not (cluster.rke_config or {}).get("loadBalancerVip"):
            return cls([])
        return cls(list(cluster.nodes.for_display().filter(load_balancer=True, deleted_at=None).order_by("name")))

    @property
    def active_nodes(self) -> list[Any]:
        """The nodes that report having the address. The latest comes first, since its ARP announcement is in effect."""
        active = (node for node in self.nodes if node.balancer.state == "Active")
        return sorted(active, key=lambda node: node.balancer.since, reverse=True)

    @property
    def active(self) -> Any:
        return next(iter(self.active_nodes), None)

    @property
    def active_name(self) -> str:
        return self.active.name if self.active else ""

    @property
    def address(self) -> str:
        return next((node.virtual_address for node in (*self.active_nodes, *self.nodes) if node.virtual_address), "")

    @property
    def mac(self) -> str:
        return self.active.balancer.mac if self.active else ""

    @property
    def is_split(self) -> bool:
        return len(self.active_nodes) > 1 and timezone.now() - self.active.balancer.since > FAILOVER_GRACE
