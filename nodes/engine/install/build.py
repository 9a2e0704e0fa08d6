"""One pass of the engine over a cluster's hosts: its shared state, and how a host's failure is contained."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from asgiref.sync import sync_to_async
from django.conf import settings

from clusters.kube.client import ERRORS, explain
from clusters.kube.connection import Connection
from clusters.models import Cluster
from console.core.outcomes import Failed, Outcome, Retry
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.resource.queue import wake
from console.core.values.conditions import RECONCILED, Condition
from nodes.binaries.releases import Release
from nodes.engine.topology import registry_route, survey
from nodes.engine.topology.layout import Host, Layout
from nodes.models import Node
from nodes.ssh.shell import Shell
from nodes.values.standing import Standing

from . import plan
from .installer import Installer

T = TypeVar("T")


@dataclass
class Job:
    """The work on one host."""

    node: Node
    installer: Installer
    plan: "plan.HostPlan | None" = None
    failure: Outcome | None = None

    def needs(self, *names: str) -> list[str]:
        return [name for name in names if self.plan and name in self.plan.pending]

    @property
    def is_done(self) -> bool:
        return bool(self.plan and self.plan.pending.items() <= self.node.applied.items())

    @property
    def host(self) -> Host:
        assert self.plan
        return self.plan.host

    @property
    def is_joining(self) -> bool:
        return not self.node.has_been_ready


class Build:
    layout: Layout

    def __init__(self, cluster: Cluster, nodes: list[Node], run: Run) -> None:
        self.cluster, self.nodes, self.run = cluster, nodes, run
        self.cache: Path = settings.MOORAGE.cache
        self.release = Release.of(cluster)
        self.routes, self.setups = registry_route.Routes(), survey.setups_of(cluster)
        #: The names of the nodes whose failure is for a rollout to handle, and so halts none.
        self.on_trial: Collection[str] = ()
        self.is_first = not cluster.condition("Provisioned").status
        working = filter(_is_worked_on, nodes)
        self.jobs = [Job(node, Installer(Shell(node.hop), self.cache)) for node in working]

    def make_plan(self) -> None:
        """From the facts known so far. Until every member has been inspected, there is nothing to plan with."""
        serving = [node for node in self.nodes if node.serves]
        if not (all(node.facts for node in serving) and any(node.control_plane for node in serving)):
            return
        self.layout = survey.layout_of(self.cluster, self.nodes, self.setups, self.routes)
        hosts = {host.name: host for host in self.layout.hosts}
        for job in self.jobs:
            if job.node.facts:
                job.plan = plan.for_host(self.layout, hosts[job.node.name], job.node.applied)

    @property
    def has_work(self) -> bool:
        if self.is_first or any(job.plan is None or job.plan.pending for job in self.jobs):
            return True
        return self.cluster.add_ons_digest != plan.add_ons_digest(self.layout)

    @property
    def connection(self) -> Connection:
        direct, address = self.layout.connection(endpoint=self.cluster.api_endpoint), str(self.layout.virtual_address)
        is_balanced = any(node.virtual_address == address and not node.deleted_at for node in self.nodes)
        return direct.model_copy(update={"virtual_address": address}) if is_balanced else direct

    def can_skip(self, *names: str) -> bool:
        return bool(names) and not self.is_first and not self.needing(*names)

    def needing(self, *names: str) -> list[Job]:
        return [job for job in self.jobs if job.needs(*names) and not job.failure]

    async def on_each(self, jobs: Iterable[Job], work: Callable[[Job], Awaitable[None]]) -> None:
        """All at once. A host that fails drops out, and ends the pass only if the first build needs it."""

        async def contained(job: Job) -> None:
            try:
                await work(job)
            except Outcome as outcome:
                await sync_to_async(self._fail)(job, outcome)
                if self.is_first and job.node.serves:
                    kind = Failed if isinstance(outcome, Failed) else Retry
                    raise kind(outcome.reason, f"{job.node}: {outcome.message}") from outcome

        async with asyncio.TaskGroup() as tasks:
            for job in jobs:
                if not job.failure:
                    tasks.create_task(contained(job))

    def call(self, work: Callable[[], Awaitable[T]]) -> T:
        """As `Run.call`, for work on the hosts. A failed call to the API server becomes a retry that names it."""

        async def closing() -> T:
            try:
                return await work()
            finally:
                self.close()

        try:
            return self.run.call(closing)
        except Exception as caught:
            error = caught
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if isinstance(error, ERRORS) and (connection := self.cluster.connection):
                raise Retry(*explain(error, connection)) from None
            raise error from None

    async def log(self, text: str, job: Job | None = None) -> None:
        await sync_to_async(self._log)(text, job)

    async def record(self, job: Job, *names: str) -> None:
        assert job.plan
        job.node.applied = job.node.applied | {name: job.plan.pending[name] for name in names}
        await sync_to_async(self.run.write)(on=job.node, applied=job.node.applied)

    def close(self) -> None:
        for job in self.jobs:
            job.installer.shell.close()

    def _log(self, text: str, job: Job | None) -> None:
        self.run.log(text, source=job.node.name if job else "")

    def _fail(self, job: Job, outcome: Outcome) -> None:
        if job.failure:
            return
        job.failure = outcome
        if isinstance(outcome, Failed) and job.node.name in self.on_trial:
            return self.run.log(outcome.message, source=job.node.name, error=True)
        with writes.exclusively(job.node):  # a halt that landed after a deletion would stop its finalizers
            if Node.objects.filter(pk=job.node.pk, deleted_at=None).exists():
                self._show_failure(job.node, outcome)

    def _show_failure(self, node: Node, outcome: Outcome) -> None:
        if node.condition("Updated").message != outcome.message:
            self.run.log(outcome.message, source=node.name, error=True)
        updated = Condition("Updated", False, outcome.reason, outcome.message)
        if isinstance(outcome, Failed):
            self.run.write(updated, replace(updated, type=RECONCILED), on=node, halted=True)
        else:
            self.run.write(updated, on=node)
            wake(node)  # to see whether its machine has power


def _is_worked_on(node: Node) -> bool:
    """Any other stays part of the layout, and is left alone."""
    if node.deleted_at:  # until it has handed over, it must learn of its successor
        is_handing_over = Standing(node.standing).may_be_in_etcd and node.kubelet_is_ready
        return is_handing_over and node.power == "on"
    return not node.halted and node.power == "on"
