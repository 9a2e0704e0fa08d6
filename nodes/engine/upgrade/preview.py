"""Computes a cluster's plan and dry-runs its drains. The pages show the same plan that the worker acts on."""

from collections.abc import Callable, Collection
from functools import partial

from clusters.kube.client import ERRORS, Api, explain
from clusters.models import Cluster
from nodes.drain import dry_run
from nodes.engine.topology import loader
from nodes.engine.topology.layout import Layout
from nodes.engine.topology.loader import Routes
from nodes.models import Node
from nodes.values.configurations import PARTS, AppliedConfig, Part
from nodes.values.drain import options

from . import planning
from .record import Plan, Rollout

DRAIN_SECONDS = 300

Wanted = dict[Part, AppliedConfig]


class Preview:
    """Reads the database when it is created. Only `rehearsed` calls the cluster."""

    def __init__(self, cluster: Cluster, nodes: Collection[Node], layout: Layout) -> None:
        self.cluster = cluster
        self.nodes = {node.name: node for node in nodes}
        self.unready = {node.name for node in nodes if not node.kubelet_is_ready}
        leaving = {node.name for node in nodes if node.deleted_at}
        make = partial(planning.make_plan, layout, strategy=cluster.rke.strategy, unready=self.unready, leaving=leaving)
        self.wanted, self.plan = self._choose(make)

    def _choose(self, make: Callable[[Wanted], Plan]) -> tuple[Wanted, Plan]:
        """The user's changes form one plan. A newer config revision forms the next, and needs its own approval."""
        newest, configs = loader.desired_config(self.cluster), loader.applied_configs(self.cluster)
        everything: Wanted = dict.fromkeys(PARTS, newest)
        user_changes = {part: newest.model_copy(update={"edition": configs.of(part).edition}) for part in PARTS}
        full_plan = make(everything)
        if user_changes == everything or not full_plan.steps:
            return everything, full_plan
        rollout = Rollout.of(self.cluster)
        if set(full_plan.facts) <= set(rollout.approved):
            full_plan.is_from_moorage = rollout.plan.is_from_moorage
            return everything, full_plan
        user_plan = make(user_changes)
        full_plan.is_from_moorage = not user_plan.steps
        # A new Kubernetes may not work with the old revision, so an upgrade includes the new one if that adds no
        # restart.
        if not user_plan.steps or (user_plan.is_upgrade and user_plan.steps == full_plan.steps):
            return everything, full_plan
        return user_changes, user_plan

    @classmethod
    def of(cls, cluster: Cluster) -> "Preview":
        nodes = [node for node in loader.with_machines(loader.all_nodes(cluster)) if node.pod_cidr]
        return cls(cluster, nodes, loader.load_layout(cluster, nodes, loader.applied_configs(cluster), Routes()))

    def drain_options(self, name: str) -> options.DrainInput:
        stated = self.cluster.rke.strategy.node_drain_input
        return options.MANUAL_DEFAULTS.with_overrides(
            {"timeout": DRAIN_SECONDS}, stated, self.nodes[name].node_drain_input
        )

    async def dry_run(self) -> Plan:
        drains = [{name: self.drain_options(name) for name in step.drain} for step in self.plan.steps if step.drain]
        if drains and (connection := self.cluster.connection):
            try:
                async with Api(connection) as api:
                    cordoned = Rollout.of(self.cluster).cordoned
                    self.plan.blockers = await dry_run.find_blockers(api, drains, returning=cordoned)
            except ERRORS as error:
                self.plan.unrehearsed = explain(error, connection)[1]
        return self.plan.with_digest(self.cluster.uid, self.cluster.rollouts_ended)
