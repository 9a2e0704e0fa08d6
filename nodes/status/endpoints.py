"""Mirrors the endpoints that depend on nodes: host ports, and the address that is shown for node ports."""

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
from nodes.values.observations import RESERVED_ROLES, NodeAddresses

from .mirror import NodeMirror


class HostPortMirror(Mirror):
    sources = NodeMirror.sources

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        super().__init__(cluster_uid)
        self.book = mirror.EndpointCache()
        self.nodes: dict[str, NodeAddresses] = {}
        self.nodes_changed = False

    def observe(self, obj: Any, *, deleted: bool) -> bool:
        if isinstance(obj, core_v1.Pod):
            return self.book.update(obj, () if deleted else rules.of_pod(obj))
        before = self.nodes.pop(obj.metadata.name, None)
        now = None if deleted else _addresses_of(obj)
        if now:
            self.nodes[obj.metadata.name] = now
        self.nodes_changed |= now != before
        return now != before

    def flush(self) -> Write:
        dirty = self.book.take_dirty()
        changed = None if self.nodes_changed else dirty  # a change of a node rewrites every endpoint
        self.nodes_changed = False
        return partial(_write, self.cluster_uid, dict(self.nodes), dict(self.book.entries), changed)

    def lost(self) -> Write:
        return lambda: None  # workloads keep running while the watch is down


def _addresses_of(node: Any) -> NodeAddresses:
    is_ready = any(entry.type == "Ready" and entry.status == "True" for entry in node.status.conditions or [])
    is_worker = not any(taint.key in RESERVED_ROLES for taint in node.spec.taints or [])
    reported = ((entry.type, entry.address) for entry in node.status.addresses or [])
    return NodeAddresses.of(reported, node.metadata.annotations or {}, is_ready and is_worker)


def _write(
    cluster_uid: uuid.UUID,
    nodes: dict[str, NodeAddresses],
    entries: dict[mirror.Owner, frozenset[rules.Endpoint]],
    dirty: set[mirror.Owner] | None,
) -> None:
    recorded = dict(Node.objects.filter(cluster=cluster_uid, imported=False).values_list("name", "address"))
    addresses = {name: address for name, node in nodes.items() if (address := node.address(recorded.get(name, "")))}

    def with_node_address(endpoint: rules.Endpoint) -> rules.Endpoint:
        if endpoint.own_addresses or endpoint.node_name not in addresses:
            return endpoint
        return replace(endpoint, own_addresses=(addresses[endpoint.node_name],))

    resolved = {owner: frozenset(map(with_node_address, endpoints)) for owner, endpoints in entries.items()}
    mirror.store(cluster_uid, ("Pod",), resolved, dirty)
    if dirty is None:
        workers = (address for name, address in addresses.items() if nodes[name].is_ready_worker)
        mirror.set_address(cluster_uid, min(workers, key=_sort_key, default=""))


@lru_cache(20_000)  # every change of a node's readiness sorts all the addresses again
def _sort_key(address: str) -> tuple[int, int, str]:
    """Sort IPv4 addresses by value, then IPv6 addresses, then names."""
    with suppress(ValueError):
        parsed = ip_address(address)
        return parsed.version, int(parsed), ""
    return 9, 0, address
