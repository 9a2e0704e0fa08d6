"""Computes a cluster's plan and dry-runs its drains. The pages show the same plan that the worker acts on."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

from lightkube.core.generic_client import ALL_NS
from lightkube.resources.networking_v1 import NetworkPolicy

from clusters.kube.client import ERRORS, Api, explain
from clusters.models import Cluster
from nodes.drain import dry_run
from nodes.engine.topology import loader
from nodes.engine.topology.layout import Layout
from nodes.engine.topology.loader import Routes
from nodes.models import KubernetesRelease, Node
from nodes.releases import sources
from nodes.values.configurations import HARDENED, PARTS, AppliedConfig, AppliedConfigs, Part
from nodes.values.drain import options
from nodes.values.releases.origin import Origin
from nodes.values.releases.versions import version_tuple

from . import planning
from .record import MAX_POLICIES, Plan, Rollout, keyed_digest

DRAIN_SECONDS = 300
#: From this Kubernetes on, a cluster needs the hardened revision, which brings the release's containerd.
FIRST_HARDENED_ONLY = (1, 35)

Wanted = dict[Part, AppliedConfig]


class Preview:
    """Reads the database when it is created. Only `dry_run` calls the cluster."""

    def __init__(self, cluster: Cluster, nodes: Collection[Node], layout: Layout) -> None:
        self.cluster = cluster
        self.nodes = {node.name: node for node in nodes}
        self.unready = {node.name for node in nodes if not node.kubelet_is_ready}
        leaving = {node.name for node in nodes if node.deleted_at}
        catalogue = KubernetesRelease.catalogue()
        make = partial(planning.make_plan, layout, strategy=cluster.rke.strategy, catalogue=catalogue)
        self.wanted, self.plan = self._choose(partial(make, unready=self.unready, leaving=leaving))
        if self.plan.is_upgrade and any(step.part in ("etcd", "control") for step in self.plan.steps):
            self.plan.rehearsal_target = keyed_digest(self.wanted["etcd"].key, self.wanted["control"].key)
            last = Rollout.of(cluster).plan.rehearsal
            self.plan.rehearsal = last if last and last.target == self.plan.rehearsal_target else None

    def _choose(self, make: Callable[[Wanted], Plan]) -> tuple[Wanted, Plan]:
        """The user's changes form one plan. What else is new forms the next, and needs its own approval."""
        newest, configs = loader.desired_config(self.cluster), loader.applied_configs(self.cluster)
        everything: Wanted = dict.fromkeys(PARTS, newest)
        user_changes = {part: _only_user_changes(newest, configs, part) for part in PARTS}
        full_plan = make(everything)
        if user_changes == everything or not full_plan.steps or full_plan.changes_source:
            return everything, full_plan
        rollout = Rollout.of(self.cluster)
        if set(full_plan.facts) <= set(rollout.approved):
            full_plan.is_from_moorage = rollout.plan.is_from_moorage
            return everything, full_plan
        user_plan = make(user_changes)
        is_behind = any(configs.of(part).edition < HARDENED for part in PARTS)
        if not user_plan.steps or (is_behind and version_tuple(newest.version) >= FIRST_HARDENED_ONLY):
            full_plan.is_from_moorage = True
            return everything, full_plan
        # A new Kubernetes may not work with an old revision, so an upgrade includes the harmless ones if that adds no
        # restart.
        harmless = {
            part: config.model_copy(update={"edition": max(config.edition, HARDENED - 1)})
            for part, config in user_changes.items()
        }
        if user_plan.is_upgrade and harmless != user_changes and (plan := make(harmless)).steps == user_plan.steps:
            return harmless, plan
        return user_changes, user_plan

    @classmethod
    def of(cls, cluster: Cluster) -> "Preview":
        nodes = [node for node in loader.with_machines(loader.all_nodes(cluster)) if node.pod_cidr]
        configs, release = loader.applied_configs(cluster), sources.release_of(cluster)
        return cls(cluster, nodes, loader.load_layout(cluster, nodes, configs, Routes(), release))

    def drain_options(self, name: str) -> options.DrainInput:
        return drain_options(self.cluster, self.nodes[name])

    async def dry_run(self) -> Plan:
        plan = self.plan
        drains = [{name: self.drain_options(name) for name in step.drain} for step in plan.steps if step.drain]
        if (drains or plan.starts_policies) and (connection := self.cluster.connection):
            try:
                async with Api(connection) as api:
                    if drains:
                        cordoned = Rollout.of(self.cluster).cordoned
                        plan.blockers = await dry_run.find_blockers(api, drains, returning=cordoned)
                    if plan.starts_policies:
                        found: list[Any] = [item.metadata async for item in api.list(NetworkPolicy, namespace=ALL_NS)]
                        names = sorted(f"{metadata.namespace}/{metadata.name}" for metadata in found)
                        plan.policies, plan.policy_count = names[:MAX_POLICIES], len(names)
            except ERRORS as error:
                plan.unrehearsed = explain(error, connection)[1]
        return plan.with_digest(self.cluster.uid, self.cluster.rollouts_ended)


def drain_options(cluster: Cluster, node: Node) -> options.DrainInput:
    stated = cluster.rke.strategy.node_drain_input
    return options.MANUAL_DEFAULTS.with_overrides({"timeout": DRAIN_SECONDS}, stated, node.node_drain_input)


def _only_user_changes(newest: AppliedConfig, configs: AppliedConfigs, part: Part) -> AppliedConfig:
    """Keep a part's config revision and its components. A new Kubernetes also updates the components that it has."""
    current, offered = configs.of(part), newest.origin_or(Origin())
    origin = current.origin_or(offered)
    if current.version != newest.version:
        origin = origin.moved_to(offered, adds_components=False)
    origin = replace(origin, source=offered.source)
    return newest.model_copy(update={"edition": current.edition, "origin": origin, "etcd": origin.etcd})
