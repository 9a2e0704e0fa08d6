"""Chooses a host for a node, and explains why there is none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address

from nodes.drivers.base import Placement
from nodes.inventory.models.base import DOWN, FREE, IN_USE, PENDING, WIPING
from nodes.inventory.settings import InventoryConfig, format_tags
from nodes.values.pool_policy import natural_sort_key

PHASE_TEXT = {IN_USE: "in use", DOWN: "down", PENDING: "not probed yet", WIPING: "being wiped"}


@dataclass(frozen=True)
class Candidate:
    name: str
    phase: str
    location: str = ""
    host_cluster: str = ""
    tags: Mapping[str, str] | None = None
    #: Both are unknown until the host has been probed.
    address: IPv4Address | None = None
    architecture: str = ""
    #: Whether it is an etcd member of the requesting cluster.
    is_member: bool = False

    @property
    def failure_domain(self) -> tuple[str, str]:
        """Hosts in the same failure domain may fail together."""
        return self.location, self.host_cluster


@dataclass(frozen=True)
class Request:
    placement: Placement
    config: InventoryConfig

    def choose(self, hosts: Sequence[Candidate]) -> Candidate | None:
        free = [host for host in hosts if host.phase == FREE and self.matches(host) and not self.why_unusable(host)]
        members = Counter(host.failure_domain for host in hosts if host.is_member and self.placement.etcd)
        free_counts = Counter(host.failure_domain for host in free)

        def rank(host: Candidate) -> tuple[object, ...]:
            # Spread etcd members. Take scarce hosts last: those in the control plane's range, and in a small domain.
            domain = host.failure_domain
            return members[domain], self._is_in_core_range(host), -free_counts[domain], natural_sort_key(host.name)

        return min(free, key=rank, default=None)

    def matches(self, host: Candidate) -> bool:
        return (
            self.location in ("", host.location)
            and self.config.host_cluster in ("", host.host_cluster)
            and self.config.tags.items() <= (host.tags or {}).items()
        )

    def why_unusable(self, host: Candidate) -> str:
        """Say why the cluster cannot use a host that the template matches, or return "" if it can."""
        placement = self.placement
        if placement.is_core and placement.control_plane_range and not self._is_in_core_range(host):
            return f"outside the control plane's range {placement.control_plane_range}"
        for network in placement.ranges:
            if host.address and host.address in network:
                return f"inside the cluster's own range {network}"
        if placement.architectures and host.architecture not in placement.architectures:
            return f"not {' or '.join(placement.architectures)}"
        return ""

    def shortage(self, hosts: Sequence[Candidate]) -> str:
        causes = Counter(PHASE_TEXT.get(host.phase) or self.why_unusable(host) for host in hosts if self.matches(host))
        if not causes:
            return f"Too few hosts: the inventory has none{self._criteria}."
        counted = ", ".join(f"{count} {cause}" for cause, count in sorted(causes.items()))
        return f"Too few hosts: none{self._criteria} is free to take ({counted})."

    @property
    def location(self) -> str:
        """The required location. A template that names a host cluster has implied one, so the group's is ignored."""
        return self.config.location or ("" if self.config.host_cluster else self.placement.location)

    @property
    def _criteria(self) -> str:
        parts = {
            "in the location": self.location,
            "in the host cluster": self.config.host_cluster,
            "with the tags": format_tags(self.config.tags),
        }
        return "".join(f" {words} '{value}'" for words, value in parts.items() if value)

    def _is_in_core_range(self, host: Candidate) -> bool:
        core = self.placement.control_plane_range
        return bool(core and host.address and host.address in core)
