"""The plan of a roll, which replaces a pool's outdated nodes."""

from collections.abc import Collection
from dataclasses import dataclass, field

from clusters.kube.client import ERRORS, Api, explain
from nodes.drain import dry_run
from nodes.drain.dry_run import Blocker
from nodes.engine.upgrade.record import keyed_digest
from nodes.models import Node, NodePool
from nodes.values.pool_policy import keep_order


@dataclass
class RollPlan:
    pool: NodePool
    #: Each outdated node with its differences from the template, in the order of replacement.
    nodes: list[tuple[Node, list[str]]]
    blockers: list[Blocker] = field(default_factory=list)
    #: Why the dry run of the drains failed, if it did.
    unrehearsed: str = ""

    @classmethod
    def of(cls, pool: NodePool, names: Collection[str] | None = None) -> "RollPlan":
        """Plan the roll, with the blockers that were last stored. `names` limits the nodes that are compared."""
        differences = pool.template.diff_function()
        nodes = [node for node in pool.read_nodes() if not node.deleted_at and (names is None or node.name in names)]
        nodes.sort(key=keep_order, reverse=True)
        stored = [Blocker.model_validate(blocker) for blocker in pool.blockers]
        return cls(pool, [(node, changes) for node in nodes if (changes := differences(node))], stored)

    @property
    def batches(self) -> list[list[str]]:
        names, size = [node.name for node, _ in self.nodes], self.pool.max_surge
        return [names[start : start + size] for start in range(0, len(names), size)]

    @property
    def changes(self) -> dict[str, list[str]]:
        return {node.name: changes for node, changes in self.nodes}

    @property
    def blocker_keys(self) -> list[str]:
        return sorted({blocker.key for blocker in self.blockers})

    @property
    def digest(self) -> str:
        uids = sorted(str(node.uid) for node, _ in self.nodes)
        return keyed_digest(self.pool.template.digest, self.pool.max_surge, uids, self.blocker_keys) if uids else ""

    async def with_blockers(self) -> "RollPlan":
        """Replace the stored blockers with those of a new dry run."""
        self.blockers = []
        connection = self.pool.cluster.connection
        drains = {node.name: node.deletion_drain_options for node, _ in self.nodes if node.node_name}
        if connection and drains:
            try:
                async with Api(connection) as api:
                    self.blockers = await dry_run.find_blockers(api, [drains], is_replacing=True)
            except ERRORS as error:
                self.unrehearsed = explain(error, connection)[1]
        return self
