"""The plan for replacing a pool's outdated nodes."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from clusters.kube.client import ERRORS, Api, explain
from nodes.drain import rehearsal
from nodes.drain.rehearsal import Blocker
from nodes.engine.upgrade.record import keyed_digest
from nodes.models import Node, NodePool
from nodes.values.pool_policy import natural_sort_key


@dataclass
class Replacement:
    pool: NodePool
    #: With what differs, in the order in which they go.
    nodes: list[tuple[Node, list[str]]]
    blockers: list[Blocker] = field(default_factory=list)
    unrehearsed: str = ""

    @classmethod
    def of(cls, pool: NodePool, names: Collection[str] | None = None) -> "Replacement":
        """`names` are the only nodes worth comparing."""
        differences = pool.template.comparer()
        wanted = [node for node in pool.read_nodes() if not node.deleted_at and (names is None or node.name in names)]
        nodes = sorted(wanted, key=_worth, reverse=True)
        stored = [Blocker.model_validate(each) for each in pool.blockers]
        return cls(pool, [(node, found) for node in nodes if (found := differences(node))], stored)

    @property
    def batches(self) -> list[list[str]]:
        names, size = [node.name for node, _ in self.nodes], self.pool.max_surge
        return [names[start : start + size] for start in range(0, len(names), size)]

    @property
    def changes(self) -> dict[str, list[str]]:
        return {node.name: found for node, found in self.nodes}

    @property
    def keys(self) -> list[str]:
        return sorted({each.key for each in self.blockers})

    @property
    def digest(self) -> str:
        uids = sorted(str(node.uid) for node, _ in self.nodes)
        return keyed_digest(self.pool.template.digest, self.pool.max_surge, uids, self.keys) if uids else ""

    async def rehearsed(self) -> "Replacement":
        self.blockers, connection = [], self.pool.cluster.connection
        if connection and (drains := {node.name: node.leaving_options for node, _ in self.nodes if node.node_name}):
            try:
                async with Api(connection) as api:
                    self.blockers = await rehearsal.rehearse(api, [drains], is_replacing=True)
            except ERRORS as error:
                self.unrehearsed = explain(error, connection)[1]
        return self


def _worth(node: Node) -> tuple[Any, ...]:
    """As `pool_policy` ranks them."""
    return not node.is_ready, node.created_at, natural_sort_key(node.name)
