"""A cluster's plan, with its rehearsal. What people are shown is what the worker then acts on."""

from collections.abc import Callable, Collection
from functools import partial

from clusters.kube.client import ERRORS, Api, explain
from clusters.models import Cluster
from nodes.drain import rehearsal
from nodes.engine.topology import survey
from nodes.engine.topology.layout import Layout
from nodes.engine.topology.registry_route import Routes
from nodes.models import Node
from nodes.values.configurations import PARTS, AppliedConfig, Part
from nodes.values.drain import options

from . import planning
from .record import Plan, Rollout

DRAIN_SECONDS = 300

Wanted = dict[Part, AppliedConfig]


class Preview:
    """Reads the database when it is made, and the cluster in `rehearsed`."""

    def __init__(self, cluster: Cluster, nodes: Collection[Node], layout: Layout) -> None:
        self.cluster = cluster
        self.nodes = {node.name: node for node in nodes}
        self.unready = {node.name for node in nodes if not node.kubelet_is_ready}
        leaving = {node.name for node in nodes if node.deleted_at}
        make = partial(planning.make, layout, strategy=cluster.rke.strategy, unready=self.unready, leaving=leaving)
        self.wanted, self.plan = self._choose(make)

    def _choose(self, make: Callable[[Wanted], Plan]) -> tuple[Wanted, Plan]:
        """What the user asked for is one plan. What a new Moorage brings is the next, with an approval of its own."""
        newest, setups = survey.wanted_setup(self.cluster), survey.setups_of(self.cluster)
        everything: Wanted = dict.fromkeys(PARTS, newest)
        asked: Wanted = {part: newest.model_copy(update={"edition": setups.of(part).edition}) for part in PARTS}
        whole = make(everything)
        if asked == everything or not whole.steps:
            return everything, whole
        rollout = Rollout.of(self.cluster)
        if set(whole.facts) <= set(rollout.approved):
            whole.is_from_moorage = rollout.plan.is_from_moorage
            return everything, whole
        own = make(asked)
        whole.is_from_moorage = not own.steps
        # A new version may not work with the old settings, so it takes the new ones where that restarts nothing more.
        if not own.steps or (own.is_upgrade and own.steps == whole.steps):
            return everything, whole
        return asked, own

    @classmethod
    def of(cls, cluster: Cluster) -> "Preview":
        nodes = [node for node in survey.with_machines(survey.all_nodes(cluster)) if node.pod_cidr]
        return cls(cluster, nodes, survey.layout_of(cluster, nodes, survey.setups_of(cluster), Routes()))

    def drain_options(self, name: str) -> options.DrainInput:
        stated = self.cluster.rke.strategy.node_drain_input
        return options.BY_HAND.overlaid({"timeout": DRAIN_SECONDS}, stated, self.nodes[name].node_drain_input)

    async def rehearsed(self) -> Plan:
        drains = [{name: self.drain_options(name) for name in step.drain} for step in self.plan.steps if step.drain]
        if drains and (connection := self.cluster.connection):
            try:
                async with Api(connection) as api:
                    self.plan.blockers = await rehearsal.rehearse(
                        api, drains, returning=Rollout.of(self.cluster).cordoned
                    )
            except ERRORS as error:
                self.plan.unrehearsed = explain(error, connection)[1]
        return self.plan.seal(self.cluster.uid, self.cluster.rollouts_ended)
