"""What the procedures of all operations share: a step's stages, and waiting within them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NoReturn, TypeVar

from django.utils import timezone

from clusters.models import Cluster
from console.core.outcomes import Failed, Retry, Wait
from console.core.reconcile.run import Run
from console.core.values.conditions import RECONCILED, Condition
from nodes.engine.install.build import Build
from nodes.engine.topology import loader
from nodes.models import Operation
from nodes.values.operations import Plan, Step

T = TypeVar("T")
POLL_SECONDS = 2


def in_progress(message: str) -> Condition:
    """Return what an operation's page shows while a stage is at work."""
    return Condition(RECONCILED, None, "InProgress", message)


class Unsafe(Exception):
    """The step must not go on while the cluster is as it is. The operation gives up its turn, and tries again."""


class NothingToDo(Exception):
    """The step is skipped. The text says why."""


@dataclass(frozen=True)
class Stage:
    #: It is stored, and shown.
    name: str
    #: It is called again after a crash, and until it raises neither Wait nor Retry.
    run: Callable[[], None]
    #: After this long, waiting stops the operation.
    timeout: timedelta


class Procedure:
    """Plans one kind of operation, and carries out its steps. An instance lasts for one reconcile."""

    def __init__(self, operation: Operation, run: Run) -> None:
        self.operation, self.run = operation, run
        self.plan, self.progress = operation.plan, operation.progress
        self.cluster = Cluster.objects.for_display().get(pk=operation.cluster_id)
        nodes = [node for node in loader.with_machines(loader.all_nodes(self.cluster)) if node.pod_cidr]
        self.build = Build(self.cluster, nodes, run)
        self.build.make_plan()

    def make_plan(self) -> Plan:
        raise NotImplementedError

    def stages(self, step: Step) -> Sequence[Stage]:
        raise NotImplementedError

    def after_failure(self, step: Step) -> None:
        """Leave `progress` at the stage from which the step is to resume."""

    def carry_out(self, step: Step) -> None:
        """Return once the step is done. Raises Wait until then, or Failed, Unsafe or NothingToDo."""
        stages = self.stages(step)
        names = [stage.name for stage in stages]
        for stage in stages[names.index(self.progress.stage) if self.progress.stage in names else 0 :]:
            if self.progress.stage != stage.name or not self.progress.since:
                self.progress.stage, self.progress.since = stage.name, timezone.now()
                self.save()
            try:
                stage.run()
            except (Wait, Retry) as outcome:
                if timezone.now() - self.progress.since > stage.timeout:
                    minutes = stage.timeout.total_seconds() // 60
                    raise Failed("Timeout", f"Gave up after {minutes:.0f} minutes. {outcome.message}") from None
                self.wait(outcome.message)

    def wait(self, message: str) -> NoReturn:
        raise Wait("InProgress", message, POLL_SECONDS)

    def call(self, work: Callable[[], Awaitable[T]]) -> T:
        return self.build.call(work)

    def save(self, **columns: object) -> None:
        plan, progress = self.plan.model_dump(mode="json"), self.progress.model_dump(mode="json")
        self.run.write(stored_plan=plan, stored_progress=progress, **columns)  # type: ignore[arg-type]
