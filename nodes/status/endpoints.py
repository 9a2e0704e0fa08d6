"""The endpoints that depend on nodes: host ports, and the address at which node ports are shown."""

import uuid
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from ipaddress import ip_address
from typing import Any

from lightkube.resources import core_v1

from clusters.endpoints import mirror, rules
from clusters.watch.mirrors import Mirror, Write
from nodes.models import Node
from nodes.values.node_addresses import NodeAddresses
from nodes.values.observations import RESERVED_ROLES

from .mirror import NodeMirror


class HostPortMirror(Mirror):
    sources = NodeMirror.sources

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        super().__init__(cluster_uid)
        self.book, self.nodes, self.nodes_changed = mirror.Book(), dict[str, NodeAddresses](), False

    def observe(self, obj: Any, *, deleted: bool) -> bool:
        if isinstance(obj, core_v1.Pod):
            return self.book.note(obj, () if deleted else rules.of_pod(obj))
        before, now = self.nodes.pop(obj.metadata.name, None), None if deleted else _reach(obj)
        if now:
            self.nodes[obj.metadata.name] = now
        self.nodes_changed |= now != before
        return now != before

    def flush(self) -> Write:
        dirty, everything, self.nodes_changed = self.book.take_dirty(), self.nodes_changed, False
        return partial(
            _write, self.cluster_uid, dict(self.nodes), dict(self.book.entries), None if everything else dirty
        )

    def lost(self) -> Write:
        return lambda: None  # workloads outlive the console's view of them


def _reach(node: Any) -> NodeAddresses:
    is_ready = any(each.type == "Ready" and each.status == "True" for each in node.status.conditions or [])
    is_worker = not any(taint.key in RESERVED_ROLES for taint in node.spec.taints or [])
    reported = ((each.type, each.address) for each in node.status.addresses or [])
    return NodeAddresses.of(reported, node.metadata.annotations or {}, is_ready and is_worker)


def _write(
    cluster_uid: uuid.UUID,
    nodes: dict[str, NodeAddresses],
    entries: dict[mirror.Owner, frozenset[rules.Found]],
    dirty: set[mirror.Owner] | None,
) -> None:
    recorded = dict(Node.objects.filter(cluster=cluster_uid, imported=False).values_list("name", "address"))
    addresses = {name: address for name, each in nodes.items() if (address := each.address(recorded.get(name, "")))}

    def placed(found: rules.Found) -> rules.Found:
        is_known = not found.own_addresses and found.node_name in addresses
        return replace(found, own_addresses=(addresses[found.node_name],)) if is_known else found

    mirror.store(cluster_uid, ("Pod",), {owner: frozenset(map(placed, each)) for owner, each in entries.items()}, dirty)
    if dirty is None:
        workers = (address for name, address in addresses.items() if nodes[name].is_ready_worker)
        mirror.set_address(cluster_uid, min(workers, key=_rank, default=""))


@lru_cache(20_000)  # every change of a node's readiness ranks all the others again
def _rank(address: str) -> tuple[int, int, str]:
    """IPv4 by value, then IPv6, then names."""
    with suppress(ValueError):
        parsed = ip_address(address)
        return parsed.version, int(parsed), ""
    return 9, 0, address
