"""Plans a fleet update and, once it is approved, takes it through its waves."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from django.utils import timezone

from clusters.models import Cluster
from console.core.models import Event, User
from console.core.outcomes import Failed
from console.core.reconcile.run import Run
from console.core.resource import writes
from nodes.engine.upgrade.record import PAUSED, STOPPED
from nodes.models import FleetUpdate
from nodes.values.fleet import Target

from . import change, planning
from .progress import Failure, Progress

REPLAN_SECONDS = 120
POLL_SECONDS = 2
IDLE_POLL_SECONDS = 10
SERVING = ("Ready", "Updating")


def reconcile(update: FleetUpdate, run: Run) -> float | None:
    if update.finished_at:
        return None
    actor = update.acting_user
    if not (actor and update.is_accessible_to(actor, "change")):
        remedy = (
            "Resume it, to go on with your own rights." if update.approved_digest else "Delete it, and make another."
        )
        if update.approved_digest:
            run.write(hold=STOPPED)
        raise Failed("NoRights", f"The user that it acts for can no longer change it. {remedy}")
    if update.approved_digest:
        return Waves(update, run, actor).advance()
    plan = planning.make_plan(update, actor)
    with writes.editing(None, update) as current:
        if not current.approved_digest:  # otherwise the earlier plan has just been approved
            run.write(stored_plan=plan.model_dump(mode="json"))
    return REPLAN_SECONDS


class Waves:
    """One run of an approved update."""

    def __init__(self, update: FleetUpdate, run: Run, actor: User) -> None:
        self.update, self.run, self.actor = update, run, actor
        self.plan = update.plan

    def advance(self) -> float | None:
        if self.update.hold:
            self.plan.soaks_until = None  # nobody watches the wave meanwhile, so its soak time starts again
        else:
            self._take_up_failures()
        for target in self.plan.current_wave:
            if target.is_in_progress:
                self._follow(target)
        for target in self.plan.current_wave:
            if target.state == "Pending" and self._may_go_on:
                self._start(target)
        if self._may_go_on and all(target.is_over for target in self.plan.current_wave):
            return self._soak()
        self._save()
        if any(target.is_in_progress for target in self.plan.current_wave):
            return IDLE_POLL_SECONDS if self.update.hold == PAUSED else POLL_SECONDS
        return IDLE_POLL_SECONDS if self._may_go_on else None

    @property
    def _may_go_on(self) -> bool:
        return not self.update.hold and self.update.approved_digest == self.plan.digest

    def _take_up_failures(self) -> None:
        """A failure that has no hold has been resumed."""
        for target in self.plan.in_state("Failed"):
            if self.update.skips_failed:
                target.state, target.note = "Skipped", f"Given up. {target.note}"
                continue
            target.state, target.note, target.check = "Updating" if target.is_started else "Pending", "", ""
            if target.is_started:
                with self._failing(target):
                    self._progress(target).retry()

    def _follow(self, target: Target) -> None:
        with self._failing(target):
            if self.update.hold == PAUSED:
                return self._progress(target).pause()
            if target.is_paused:
                self._progress(target).resume()
            self._progress(target).advance()
            if target.state == "Done":
                self._save()
                Event.record(self.update, "ClusterUpdated", f"{target.name} is updated")

    def _start(self, target: Target) -> None:
        with self._failing(target):
            cluster = self._cluster(target)
            window = cluster.rke.maintenance_window if cluster.uses_engine else None
            target.note = window.why_closed(timezone.now()) if window else ""
            if target.note:
                return
            if why := change.why_left_out(self.update, cluster, self.actor):
                raise Failure(why)
            if cluster.state != "Ready":
                raise Failure(
                    f"It was {cluster.state} before its turn, so it was not changed. {cluster.status_message}"
                )
            fresh = change.preview(self.update, cluster, self.actor)
            if not set(fresh.facts) <= set(target.plan.facts):
                target.plan, target.note = fresh, "Its plan has changed since the approval."
                self.plan.digest = planning.digest_of(self.update, self.plan)
                return Event.record(self.update, "PlanChanged", f"{target.name} has another plan now", warning=True)
            with writes.editing(None, self.update) as current:
                if current.hold or Cluster.objects.filter(pk=cluster.pk, generation__gt=cluster.generation).exists():
                    return
                target.operation = change.write(self.update, cluster, fresh, self.actor)
                target.state, target.is_started, target.since = "Updating", True, timezone.now()
                self._save()
                Event.record(cluster, "FleetUpdate", f"Its turn in the fleet update {self.update} has come")

    def _soak(self) -> float | None:
        plan, now = self.plan, timezone.now()
        updated = [target for target in plan.current_wave if target.state == "Done"]
        for target in updated:
            with self._failing(target):
                if (cluster := self._cluster(target)).state not in SERVING:
                    raise Failure(f"It became {cluster.state} in the soak time. {cluster.status_message}")
        if self.update.hold:
            return None
        plan.soaks_until = plan.soaks_until or now + timedelta(seconds=self.update.soak_seconds if updated else 0)
        if now < plan.soaks_until:
            self._save()
            return min(POLL_SECONDS, (plan.soaks_until - now).total_seconds())
        plan.finished_waves, plan.soaks_until = plan.finished_waves + 1, None
        is_last = plan.finished_waves >= plan.wave_count
        self._save(finished_at=now if is_last else None)
        Event.record(self.update, "WaveDone", f"Wave {plan.finished_waves} of {plan.wave_count} is done")
        return None if is_last else 0

    @contextmanager
    def _failing(self, target: Target) -> Iterator[None]:
        """Stop the update if the block fails. The clusters that have started still finish."""
        try:
            yield
        except (Failure, *change.REFUSALS) as failure:
            target.state, target.note, self.plan.soaks_until = "Failed", str(failure).strip(), None
            with writes.tenant_lock(self.update):
                self._save(hold=STOPPED)
                Event.record(self.update, "Stopped", f"{target.name}: {target.note}", warning=True)

    def _cluster(self, target: Target) -> Cluster:
        with suppress(Cluster.DoesNotExist):
            return Cluster.objects.for_display().get(pk=target.uid, deleted_at=None)
        raise Failure("It has been deleted.")

    def _progress(self, target: Target) -> Progress:
        return Progress(self.update, target, self._cluster(target), self.actor)

    def _save(self, **columns: Any) -> None:
        self.run.write(stored_plan=self.plan.model_dump(mode="json"), **columns)
