"""Follows one cluster of a fleet update, from its written change to its passed check."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.utils import timezone

from clusters.models import Cluster
from clusters.values.built import AWAITING_WINDOW, UP_TO_DATE
from console.core.models import Reconciled, User
from console.core.resource import writes
from console.core.values.problems import Conflict
from nodes.check.actions import request_check
from nodes.engine.operations import actions as operation_actions
from nodes.engine.upgrade import actions as plan_actions
from nodes.engine.upgrade.record import PAUSED, STOPPED, Rollout
from nodes.models import ClusterCheck, FleetUpdate, Operation
from nodes.values.fleet import Target


class Failure(Exception):
    """The cluster has failed its update."""


class Progress:
    """Each method changes the target in memory, and can run twice."""

    def __init__(self, update: FleetUpdate, target: Target, cluster: Cluster, actor: User) -> None:
        self.update, self.target, self.cluster, self.actor = update, target, cluster, actor

    def advance(self) -> None:
        """Raises Failure, or a refusal of the write path."""
        target = self.target
        if target.state == "Updating":
            target.note = (
                self._operation_awaited() if target.operation else self._plan_awaited()
            ) or self._parts_awaited()
            if not target.note:
                target.state = "Checking"
        if target.state == "Checking":
            target.note = self._check_awaited()
            if not target.note:
                target.state = "Done"
        assert target.since
        if target.is_in_progress and timezone.now() > target.since + timedelta(seconds=self.update.timeout_seconds):
            raise Failure(f"It did not finish in {self.update.timeout_seconds:,} seconds. {target.note}")

    def pause(self) -> None:
        self.target.since = timezone.now()
        with suppress(Conflict):  # nothing of it is running now
            self._actions.pause(self.actor, self._runner)
            self.target.is_paused = True

    def resume(self) -> None:
        """Lift the update's own pause, and after a failure the hold that it left."""
        runner = self._runner
        if runner.hold == STOPPED or (runner.hold == PAUSED and self.target.is_paused):
            self._actions.resume(self.actor, runner)
        self.target.is_paused, self.target.since = False, timezone.now()

    def retry(self) -> None:
        self.resume()
        for obj in (self.cluster, *self._parts):
            if obj.halted:
                writes.retry(self.actor, obj)

    @property
    def _runner(self) -> Any:
        """The cluster or the operation whose plan carries the change out."""
        if not self.target.operation:
            return self.cluster
        if (
            operation := Operation.objects.for_display()
            .filter(cluster=self.cluster, name=self.target.operation)
            .first()
        ):
            return operation
        self.target.is_started, self.target.operation = False, ""
        raise Failure("Its patch run was cancelled.")

    @property
    def _actions(self) -> Any:
        return operation_actions if self.target.operation else plan_actions

    @property
    def _parts(self) -> list[Reconciled]:
        revision = self.cluster.applied_revision
        add_ons = self.cluster.addons.filter(name__in=revision.content.add_ons if revision else ())
        return [*self.cluster.nodepools.for_display(), *add_ons.for_display()]

    def _plan_awaited(self) -> str:
        cluster, rollout = self.cluster, Rollout.of(self.cluster)
        if cluster.hold == STOPPED or cluster.halted:
            raise Failure(rollout.failure.partition("\n")[0] or cluster.status_message)
        up_to_date, approved = cluster.condition(UP_TO_DATE), set(self.target.plan.facts)
        if cluster.observed_generation != cluster.generation and not cluster.rollout:
            return cluster.outcome.message.partition("\n")[0] or "Waiting for its plan."
        if not cluster.rollout or (rollout.plan.is_from_moorage and approved.isdisjoint(rollout.plan.facts)):
            return "" if cluster.observed_generation == cluster.generation else "Waiting for its plan."
        if rollout.awaits_approval and cluster.observed_generation == cluster.generation:
            if not rollout.plan.all_facts <= approved:
                raise Failure(f"{up_to_date.message} Its own page has that plan.")
            with suppress(Conflict):  # it has changed just now, and is looked at again
                plan_actions.approve(self.actor, cluster, rollout.plan.digest)
            return "Approving its plan."
        if up_to_date.reason == AWAITING_WINDOW or cluster.hold:
            self.target.since = timezone.now()
        return up_to_date.message.partition("\n")[0] or "Carrying out its plan."

    def _operation_awaited(self) -> str:
        operation: Operation = self._runner
        if operation.finished_at:
            return ""
        if operation.hold == STOPPED or operation.halted:
            raise Failure(operation.status_message)
        if operation.stored_plan and not operation.approved_at:
            if new := [blocker for blocker in operation.plan.blockers if blocker["key"] not in self.target.plan.facts]:
                raise Failure(f"{new[0]['pod']} now blocks a drain. The plan of {operation} needs its own approval.")
            with suppress(Conflict):
                operation_actions.approve(self.actor, operation, operation.plan.digest)
        if operation.outcome.reason == AWAITING_WINDOW or operation.hold:
            self.target.since = timezone.now()
        return operation.status_message or f"Running {operation}."

    def _parts_awaited(self) -> str:
        for part in self._parts:
            what = f"the {part.noun()} {part}"
            if part.halted:
                raise Failure(f"{what.capitalize()} failed. {part.status_message}")
            if why := getattr(part, "why_roll_waits", ""):
                self.target.since = timezone.now()
                return str(why)
            if (
                part.state != "Ready"
                or part.observed_generation != part.generation
                or getattr(part, "is_rolling", False)
            ):
                return f"Waiting for {what}. {part.status_message}".strip()
        if self.cluster.state != "Ready":
            return f"Waiting for it to be Ready. {self.cluster.status_message}".strip()
        return ""

    def _check_awaited(self) -> str:
        if not self.cluster.uses_engine:
            return ""
        checks = ClusterCheck.objects.filter(cluster=self.cluster, deleted_at=None)
        check = checks.filter(name=self.target.check).first()
        if check is None:
            # One that is running may have begun before the change ended.
            if running := checks.filter(finished_at=None, has_objects=True).first():
                return f"Waiting for the check {running} to end."
            check = checks.filter(finished_at=None).first() or request_check(self.actor, self.cluster)
            self.target.check = check.name
        if check.finished_at and check.failures:
            raise Failure(f"Its check failed. {check.summary}")
        return "" if check.finished_at else f"Running the check {check}."
