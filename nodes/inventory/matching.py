"""Which host a node gets, and what to say when there is none. Pure."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address

from nodes.drivers.base import Placement
from nodes.values.pool_policy import natural_sort_key

from .models.base import DOWN, FREE, IN_USE, PENDING, WIPING
from .settings import InventoryConfig
from .tags import in_words

WORDS = {IN_USE: "in use", DOWN: "down", PENDING: "not probed yet", WIPING: "being wiped"}


@dataclass(frozen=True)
class Candidate:
    name: str
    phase: str
    location: str = ""
    host_cluster: str = ""
    tags: Mapping[str, str] | None = None
    #: Both are unknown until it has been surveyed.
    address: IPv4Address | None = None
    architecture: str = ""
    #: Whether it is an etcd member of the cluster that asks.
    is_member: bool = False

    @property
    def domain(self) -> tuple[str, str]:
        """Hosts that share one may fail together."""
        return self.location, self.host_cluster


@dataclass(frozen=True)
class Request:
    placement: Placement
    config: InventoryConfig

    def choose(self, hosts: Sequence[Candidate]) -> Candidate | None:
        free = [host for host in hosts if host.phase == FREE and self.matches(host) and not self.objection(host)]
        members = Counter(host.domain for host in hosts if host.is_member and self.placement.etcd)
        room = Counter(host.domain for host in free)

        def rank(host: Candidate) -> tuple[object, ...]:
            # Workers leave the scarce hosts to others: those of the control plane's range, and of a small domain.
            return members[host.domain], self._is_in_core_range(host), -room[host.domain], natural_sort_key(host.name)

        return min(free, key=rank, default=None)

    def matches(self, host: Candidate) -> bool:
        return (
            self.location in ("", host.location)
            and self.config.host_cluster in ("", host.host_cluster)
            and self.config.tags.items() <= (host.tags or {}).items()
        )

    def objection(self, host: Candidate) -> str:
        """Why the cluster cannot use a host that the template matches."""
        asked = self.placement
        if asked.is_core and asked.control_plane_range and not self._is_in_core_range(host):
            return f"outside the control plane's range {asked.control_plane_range}"
        if own := next((each for each in asked.ranges if host.address and host.address in each), None):
            return f"inside the cluster's own range {own}"
        if asked.architectures and host.architecture not in asked.architectures:
            return f"not {' or '.join(asked.architectures)}"
        return ""

    def shortage(self, hosts: Sequence[Candidate]) -> str:
        causes = Counter(WORDS.get(host.phase) or self.objection(host) for host in hosts if self.matches(host))
        if not causes:
            return f"Too few hosts: the inventory has none{self._wanted}."
        counted = ", ".join(f"{count} {cause}" for cause, count in sorted(causes.items()))
        return f"Too few hosts: none{self._wanted} is free to take ({counted})."

    @property
    def location(self) -> str:
        """A host cluster is in one location, so naming it says where."""
        return self.config.location or ("" if self.config.host_cluster else self.placement.location)

    @property
    def _wanted(self) -> str:
        parts = {
            "in the location": self.location,
            "in the host cluster": self.config.host_cluster,
            "with the tags": in_words(self.config.tags),
        }
        return "".join(f" {words} '{value}'" for words, value in parts.items() if value)

    def _is_in_core_range(self, host: Candidate) -> bool:
        core = self.placement.control_plane_range
        return bool(core and host.address and host.address in core)
