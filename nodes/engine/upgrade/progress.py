"""Advances a rollout. A step only assigns its nodes the new configuration; the install phases then apply it."""

import threading
from collections.abc import Callable

from asgiref.sync import sync_to_async
from django.utils import timezone

from clusters.kube.client import Api, call_api
from clusters.values.built import ANY_PLAN, AWAITING_APPROVAL, AWAITING_WINDOW, UP_TO_DATE
from console.core.models import Event
from console.core.outcomes import Failed, Wait
from console.core.resource import writes
from console.core.values.conditions import BLOCKED, Condition
from nodes.binaries.releases import AnyPackage
from nodes.engine import components
from nodes.engine.etcd.control import Etcd
from nodes.engine.install.build import Build
from nodes.models import ClusterCheck, Operation, Snapshot
from nodes.values.configurations import PARTS
from nodes.values.rehearsal import Rehearsal

from . import draining, health, planning
from .preview import Preview, Wanted
from .record import PDB_GRACE_PERIOD, REPLAN_SECONDS, STOPPED, Rollout, Step, Trial
from .rollout import RolloutState

_rehearsing = threading.Lock()


class Progress(RolloutState):
    def __init__(self, build: Build, rehearse: Callable[[Build, Wanted, Snapshot, str], Rehearsal]) -> None:
        """`rehearse` is given, since it reads snapshots, whose own code imports this package."""
        super().__init__(build)
        self.rehearse = rehearse

    def advance(self) -> float | None:
        """Plan, and start the next step if it is approved. If the plan is on hold, return when to plan again."""
        preview = self._preview()
        if not preview.plan.steps:
            message = "The hosts run the version and the settings that are wanted."
            self._finish(Condition(UP_TO_DATE, True, UP_TO_DATE, message))
            return None
        if preview.plan.is_from_moorage and self.cluster.rollout and not self.rollout.plan.is_from_moorage:
            self._finish()  # the user's own plan is done, and this one was queued behind it
        rollout = self.rollout
        rollout.plan = self.run.call(preview.dry_run)
        if not rollout.is_approved and not self._accept_approval():
            return self._hold_and_rehearse(preview, AWAITING_APPROVAL, self._approval_message())
        rollout.starts_now = rollout.starts_now or self.cluster.now_digest == rollout.plan.digest
        if hold := self.cluster.hold:
            return self._hold(False if hold == STOPPED else None, hold, rollout.failure or "Paused between two steps.")
        rollout.failure, rollout.doubted_since = "", None
        window = self.cluster.rke.maintenance_window
        if window and not rollout.starts_now and (why := window.why_closed(timezone.now())):
            return self._hold_and_rehearse(preview, AWAITING_WINDOW, why)
        if operation := Operation.holding_turn(self.cluster):
            return self._hold(None, "Waiting", f"Waiting for a step of the operation {operation}.")
        try:
            self._start_step(preview, rollout.plan.steps[0])
        except Failed as failure:
            self.stop(failure.message)
        raise Wait("InProgress", self.cluster.condition(UP_TO_DATE).message, 0)

    def _preview(self) -> Preview:
        """Make the plan. A change that restarts nothing on a host is assigned to that host at once."""
        layout, preview = self.build.layout, Preview(self.cluster, self.build.nodes, self.build.layout)
        for part in PARTS:
            running, wanted = self.hosts_running(part), preview.wanted[part]
            unaffected = (host for host in running if not planning.restarts(layout, host, part, wanted))
            self.configs.assign(part, [host.uid for host in unaffected], wanted)
            if not any(step.part == part for step in preview.plan.steps):
                self.configs.set_default(part, wanted, [host.uid for host in running])
        return preview

    def _accept_approval(self) -> bool:
        rollout, plan = self.rollout, self.rollout.plan
        is_any = self.cluster.approved_plan == ANY_PLAN
        is_named = plan.digest == (self.cluster.approved_digest if is_any else self.cluster.approved_plan)
        new_blockers = [blocker for blocker in plan.blockers if blocker.key not in rollout.approved]
        is_rest_approved = plan.lasting_facts <= set(rollout.approved)
        may_clear = is_rest_approved and all(blocker.budget for blocker in new_blockers)
        if may_clear and rollout.done and not self.cluster.hold:
            rollout.doubted_since = rollout.doubted_since or timezone.now()
            if not is_named and timezone.now() < rollout.doubted_since + PDB_GRACE_PERIOD:
                first = new_blockers[0]
                self.wait("InProgress", f"Waiting for {first.pod} on {first.node}. {first.cause}", seconds=2)
        if not (is_named or (is_any and not plan.needs_own_approval)):
            if rollout.approved and self.cluster.condition(UP_TO_DATE).reason != AWAITING_APPROVAL:
                Event.record(self.cluster, "PlanChanged", self._approval_message(), warning=True)
            # The old approval is void: only a new one lets the plan continue.
            rollout.approved, rollout.doubted_since, rollout.starts_now = [], None, False
            return False
        rollout.approved = sorted(plan.all_facts)
        Event.record(self.cluster, "PlanApproved", f"Going ahead with {'; '.join(plan.changes[:5])}")
        with writes.editing(None, self.cluster) as current:
            self.run.write(hold="" if current.hold == STOPPED else current.hold)
        return True

    def _approval_message(self) -> str:
        if problems := self.rollout.plan.problems:
            return f"The rehearsal found a problem, so the plan needs an approval of its own. {problems[0].message}"
        if self.rollout.approved or self.rollout.done:
            return "The plan has changed since it was approved. Nothing more happens until you approve it again."
        if self.rollout.plan.is_from_moorage:
            return "Moorage has newer settings or components for it. Nothing is restarted until you approve them."
        return "A change needs your approval. Nothing is restarted until then."

    def _start_step(self, preview: Preview, step: Step) -> None:
        build, rollout, version = self.build, self.rollout, self.cluster.kubernetes_version
        etcd = Etcd(build.nodes, build.etcd_release)
        if step.part == "addons":
            return self._start_addons_step(preview, step)
        if obstacle := self.run.call(lambda: etcd.close_after(health.why_step_must_wait(build, etcd, preview, step))):
            self.wait(BLOCKED, obstacle)
        if not (rollout.done or rollout.snapshot):
            self.report_progress("Fetching what the hosts need.")
        self.run.call(lambda: self._fetch(preview))
        if rollout.plan.is_upgrade and rollout.upgrading_to != version:
            self._require_snapshot(version)
            if snapshot := self._snapshot_to_rehearse():
                self.report_progress(f"Rehearsing the upgrade on the snapshot {snapshot}.")
                if not self._rehearse(preview, snapshot):
                    self.wait("InProgress", "Waiting for another cluster's rehearsal to end.")
                return
        if step.drain and not self._drain(preview, step):
            return
        with writes.editing(None, self.cluster) as current:
            if current.hold or current.generation != self.cluster.generation:
                return
            rollout.upgrading_to = version if rollout.plan.is_upgrade else ""
            earlier = {name: self.configs.key_of(step.part, self.uids[name]) for name in step.nodes}
            rollout.trial = Trial(step=step, earlier=earlier)
            for uid in (self.uids[name] for name in step.nodes):
                config = planning.config_for(step, self.configs.of(step.part, uid), preview.wanted[step.part])
                self.configs.assign(step.part, [uid], config)
            self.report_progress(f"Restarting {step.title}.")
            self.run.log(f"Step {len(rollout.done) + 1} of the plan: {step.title}")

    def _start_addons_step(self, preview: Preview, step: Step) -> None:
        """The next reconcile installs it. A failure then shows on its node or its add-on, and is not rolled back."""
        self.run.call(lambda: self._fetch(preview))
        with writes.editing(None, self.cluster) as current:
            if not current.hold and current.generation == self.cluster.generation:
                self.configs.set_default(step.part, preview.wanted[step.part], ())
                self.rollout.done.append(step)
                self.rollout.plan.steps = []
                self.report_progress(f"Changing {step.title}.")
                self.run.log(f"Step {len(self.rollout.done)} of the plan: {step.title}")

    async def _fetch(self, preview: Preview) -> None:
        """Download the packages for the whole plan, so that a missing one stops it before its first step."""
        layout = self.build.layout
        hosts = {host.name: host for host in layout.hosts}
        packages: list[AnyPackage] = []
        for step in preview.plan.steps:
            wanted = preview.wanted[step.part]
            if step.part == "addons":
                after = layout.with_config(wanted)
                for host in {host.facts.architecture: host for host in layout.hosts}.values():
                    packages += [] if after.inherited.keeps_dns else [after.binary("coredns", host).package]
                    packages += (item for unit in components.of_addons(after, host).values() for item in unit.packages)
            for host in (hosts[name] for name in step.nodes):
                config = planning.config_for(step, host.configs[step.part], wanted)
                units = components.of_part(layout.with_config(config), host, step.part).values()
                packages += (package for unit in units for package in unit.packages)
        for package in dict.fromkeys(packages):
            await package.obtain(self.build.cache)

    def _require_snapshot(self, version: str) -> None:
        if self.rollout.upgrading_to:  # the recorded snapshot belongs to an earlier upgrade
            self.rollout.snapshot = self.rollout.upgrading_to = ""
        snapshot = self.cluster.snapshots.filter(name=self.rollout.snapshot, deleted_at=None).first()
        if snapshot is None:
            snapshot = writes.save(None, Snapshot.automatic(self.cluster, f"before-{version}"))
            self.rollout.snapshot = snapshot.name
        if snapshot.halted:
            raise Failed("NoSnapshot", f"The snapshot {snapshot} failed. {snapshot.status_message}")
        if not snapshot.condition("Verified").status:
            waiting = f"Waiting for the snapshot {snapshot}. {snapshot.status_message}".strip()
            self.wait(BLOCKED if snapshot.is_stuck else "InProgress", waiting, seconds=2)

    def _drain(self, preview: Preview, step: Step) -> bool:
        names = [name for name in step.drain if name not in preview.unready]  # an unready node's pods never terminate
        ours = call_api(self.run, self.build.connection, lambda api: draining.uncordoned_nodes(api, names))
        self.rollout.cordoned = sorted({*self.rollout.cordoned, *ours})
        self.report_progress(f"Draining {', '.join(step.drain[:10])}.")
        unchanged = self.run.leased_row.filter(hold="", generation=self.cluster.generation)

        async def cordon_and_drain(api: Api) -> bool:
            await draining.cordon(api, names, True)
            options = {name: preview.drain_options(name) for name in names}
            return await draining.drain(api, options, sync_to_async(unchanged.all().exists))

        return call_api(self.run, self.build.connection, cordon_and_drain)

    def _snapshot_to_rehearse(self) -> Snapshot | None:
        """Return the latest verified snapshot, unless the plan has been rehearsed on it, or has nothing to rehearse."""
        plan = self.rollout.plan
        if not plan.rehearsal_target or self.rollout.upgrading_to == self.cluster.kubernetes_version:
            return None
        verified = self.cluster.snapshots.filter(deleted_at=None, phase="Ready")
        snapshot = verified.order_by("-taken_at").first()
        if snapshot and not (plan.rehearsal and plan.rehearsal.is_current(snapshot.name, timezone.now())):
            return snapshot
        return None

    def _rehearse(self, preview: Preview, snapshot: Snapshot) -> bool:
        """Return False if this worker is busy with another rehearsal. Each takes as much memory as a control plane."""
        if not _rehearsing.acquire(blocking=False):
            return False
        plan = self.rollout.plan
        try:
            plan.rehearsal = self.rehearse(self.build, preview.wanted, snapshot, plan.rehearsal_target)
        finally:
            _rehearsing.release()
        plan.with_digest(self.cluster.uid, self.cluster.rollouts_ended)
        self.save()
        for problem in plan.problems:
            self.run.log(problem.message, source="rehearsal", error=True)
        if not plan.problems:
            self.run.log(f"Read back {plan.rehearsal.object_count} objects of {snapshot}", source="rehearsal")
        return True

    def _hold_and_rehearse(self, preview: Preview, reason: str, message: str) -> float:
        seconds = self._hold(None, reason, message)
        if (snapshot := self._snapshot_to_rehearse()) and self._rehearse(preview, snapshot):
            raise Wait("InProgress", "Reading the result of the rehearsal.", 0)
        return seconds

    def _hold(self, status: bool | None, reason: str, message: str) -> float:
        self.uncordon([node.name for node in self.build.nodes if node.kubelet_is_ready and not node.halted])
        self.drop_unused_snapshot()
        self.save(Condition(UP_TO_DATE, status, reason, message))
        return REPLAN_SECONDS

    def _finish(self, *conditions: Condition) -> None:
        self.uncordon(self.rollout.cordoned)
        ended = self.cluster.rollouts_ended + (1 if self.cluster.rollout else 0)
        self.run.write(*conditions, setups=self.stored_configs(), rollout=None, rollouts_ended=ended, hold="")
        if self.rollout.done:
            Event.record(self.cluster, "RolloutEnded", f"The plan is carried out, in {len(self.rollout.done)} steps")
            ClusterCheck.start_after(self.cluster, "plan")
        self.rollout = Rollout()
