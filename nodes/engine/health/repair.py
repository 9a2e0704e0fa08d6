"""The engine's phase that repairs hosts. In the cluster's reconcile, it overlaps with no other change."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from asgiref.sync import sync_to_async
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from console.core.live import publish
from console.core.models import Event
from console.core.outcomes import Outcome
from console.core.resource.queue import wake
from nodes.engine.components import runtime
from nodes.engine.etcd.control import Etcd
from nodes.engine.install import host_images
from nodes.engine.install.build import Build, HostJob
from nodes.engine.phases.hosts import require_quorum_to_spare
from nodes.hostprep import packages, preflight
from nodes.models import HostHealth, Node, Operation
from nodes.values.health import diagnosis, drift
from nodes.values.health.diagnosis import Repair
from nodes.values.health.drift import Drift

from . import examination, manifests, restoring

IS_ASKED = Q(repair_asked_at__gt=F("repair_tried_at")) | Q(repair_asked_at__isnull=False, repair_tried_at=None)
MAX_AT_ONCE = 20
#: How long a unit gets to start before its host is examined again.
SETTLING_SECONDS = 2


def is_due(build: Build) -> bool:
    return not (build.is_first_build or build.cluster.restore) and _due(build).exists()


def repair_hosts(build: Build) -> float | None:
    """Return 0 if more hosts are waiting. A failure shows in the host's diagnosis, and holds up nothing else."""
    due = {health.pk: health for health in _due(build)}
    at_work = {*Operation.nodes_at_work(build.cluster), *build.nodes_under_test}
    jobs = [job for job in build.jobs if job.plan and job.node.pk in due and job.node.name not in at_work]
    repairs = [HostRepair(build, job, due[job.node.pk]) for job in jobs[:MAX_AT_ONCE]]
    etcd = Etcd(build.nodes, build.etcd_release)

    async def repair_all() -> None:
        with etcd:
            await asyncio.gather(*(repair.attempt(repair.put_back_safely) for repair in repairs))
            for repair in repairs:  # one at a time, since these restart what is running
                if repair.is_asked:
                    await repair.attempt(partial(repair.do_as_asked, etcd))
        await asyncio.sleep(SETTLING_SECONDS)

    if repairs:
        build.call(repair_all)
    for repair in repairs:
        repair.finish()
    build.make_plan()  # a lost image is work for the install phases
    return 0.1 if len(jobs) > MAX_AT_ONCE else None


def _due(build: Build) -> QuerySet[HostHealth]:
    return HostHealth.objects.filter(Q(has_drift=True) | IS_ASKED, node__cluster=build.cluster, node__deleted_at=None)


class HostRepair:
    def __init__(self, build: Build, job: HostJob, health: HostHealth) -> None:
        self.build, self.job, self.health = build, job, health
        self.started, self.is_asked = timezone.now(), health.is_repair_asked
        #: Only what was on show when it was asked for is approved.
        self.approved = [finding.repair for finding in health.diagnosis if finding.repair] if self.is_asked else []
        self.manifest, self.components = manifests.of_job(build, job), manifests.installed(job)
        self.drifts: list[Drift] = []
        self.offered: list[Repair] = []
        self.count, self.failure = 0, ""

    async def attempt(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except Outcome as outcome:
            subjects = "; ".join(map(str, self.drifts[:10]))
            self.failure = f"{outcome.message}\nIt was found that {subjects}." if subjects else outcome.message

    async def put_back_safely(self) -> None:
        facts = await examination.examine(self.job.installer.shell, self.manifest)
        if facts.is_paused and not self.is_asked:
            return
        self.drifts = drift.find(self.manifest, facts)
        findings = diagnosis.diagnose(facts)
        findings += (diagnosis.awaiting_approval(each) for each in self.drifts if each.needs_approval)
        self.offered = [finding.repair for finding in findings if finding.repair]
        if safe := [each for each in self.drifts if not each.needs_approval]:
            await restoring.put_back(self.job.installer, self.components, self.build.layout.keys, safe)
            await self._bring_images([each.subject for each in safe if each.kind == "image"])
            await sync_to_async(restoring.record)(self.job.node, self.health, self.build.run, safe)
            self.count += len(safe)

    async def do_as_asked(self, etcd: Etcd) -> None:
        installer, keys = self.job.installer, self.build.layout.keys
        repairs = [repair for repair in dict.fromkeys(self.offered) if repair in self.approved]
        if any(repair.installs_programs for repair in repairs):
            report = await preflight.inspect_host(installer.shell, needs_runtime=False)
            log = partial(self.build.log, job=self.job)
            await packages.ensure(installer.shell, report, log, url="", version="", trusted=False, needs_runtime=False)
        units = {unit for repair in repairs for unit in repair.units}
        if "etcd" in units and len(self.build.layout.etcd_members) > 1:
            await require_quorum_to_spare(etcd, self.job)
        # A foreign file is put back first, and without a restart, so that a copy of it is kept.
        held = [each for each in self.drifts if each.needs_approval and set(each.restart) <= units]
        if held:
            await restoring.put_back(installer, self.components, keys, [replace(each, restart=()) for each in held])
            await sync_to_async(restoring.record)(self.job.node, self.health, self.build.run, held, is_asked=True)
        for component in self.components:
            if component.unit in units:
                await installer.install([replace(component, reloads=False)], keys)
        for repair in repairs:
            await self.build.log(f"Repaired as asked. {repair.summary}", self.job)
            await sync_to_async(Event.record)(self.job.node, "Repaired", repair.summary)
        self.count += len(repairs)

    async def _bring_images(self, names: list[str]) -> None:
        assert self.job.plan
        keys = {manifests.images_of(self.job)[name] for name in names}
        if "" in keys:
            await host_images.provide_pause(self.build, self.job, self.job.plan.components[runtime.UNIT])
        if keys - {""}:  # whatever brought these brings them again
            applied = {key: value for key, value in self.job.node.applied.items() if key not in keys}
            await self.build.write(on=self.job.node, applied=applied)

    def finish(self) -> None:
        node = self.job.node
        if self.failure and self.failure != self.health.repair_failure:
            self.build.run.log(f"A repair failed. {self.failure}", source=node.name, error=True)
        if self.failure and self.is_asked:
            Event.record(node, "RepairFailed", self.failure, warning=True)
        self.health.store(
            has_drift=False, repair_tried_at=self.started, repair_count=self.count, repair_failure=self.failure
        )
        if self.count:
            self.build.run.write(on=node, certificates_of="")  # so that they are read again
        HostHealth.examine_soon(Node.objects.filter(pk=node.pk))
        if self.is_asked and node.pool:
            wake(node.pool)
        publish.refresh_page(node)
