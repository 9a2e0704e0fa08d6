"""The addresses at which a node can be reached."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

RKE_ADDRESS = "rke.cattle.io/external-ip"


@dataclass(frozen=True, slots=True)
class NodeAddresses:
    external: str
    internal: str
    is_ready_worker: bool = False

    @classmethod
    def of(
        cls, addresses: Iterable[tuple[str, str]], annotations: Mapping[str, str], is_ready_worker: bool = False
    ) -> "NodeAddresses":
        first = dict(reversed(list(addresses)))
        return cls(
            first.get("ExternalIP") or annotations.get(RKE_ADDRESS, ""), first.get("InternalIP", ""), is_ready_worker
        )

    def address(self, recorded: str) -> str:
        """A kubelet with no cloud provider knows no public address, but the record of its machine does."""
        return (self.external or recorded or self.internal)[:253]
