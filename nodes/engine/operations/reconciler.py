"""Plans an operation and, once it is approved, carries out its steps, each in a turn that the cluster leaves free."""

from django.utils import timezone

from clusters.models import Cluster
from clusters.values.built import AWAITING_WINDOW, UP_TO_DATE
from console.core.models import Event
from console.core.outcomes import Failed, Wait
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.resource.deletion import Finalizer
from console.core.resource.queue import wake, wake_all
from console.core.values.conditions import BLOCKED
from nodes.engine.upgrade.record import STOPPED, Rollout, keyed_digest
from nodes.models import ClusterCheck, HostHealth, Node, Operation
from nodes.values.etcd.members import MemberState
from nodes.values.operations import REBOOT, ROTATE_KEYS, Progress, Step

from .base import POLL_SECONDS, NothingToDo, Procedure, Unsafe
from .patching import Patching
from .rotation import Rotation

REPLAN_SECONDS = 60
UNSAFE_SECONDS = 10
WINDOW_POLL_SECONDS = 30


def reconcile(operation: Operation, run: Run) -> float | None:
    cluster = operation.cluster
    if operation.finished_at or cluster.deleted_at or (operation.hold and not operation.has_turn):
        return None
    if not cluster.is_built or cluster.restore:
        _give_up_turn(operation, run)
        raise Wait("Waiting", f"Waiting for the cluster to be {'restored' if cluster.restore else 'built'}.", 10)
    if operation.approved_at and operation.stored_plan and not operation.has_turn:
        _take_turn(operation, run)  # before the cluster is loaded, since this may wait for days
    procedure = _procedure(operation, run)
    if not (operation.approved_at and operation.stored_plan):
        _plan(procedure)
        return 0 if operation.approved_at else REPLAN_SECONDS
    if step := procedure.plan.current:
        _advance(procedure, step)
    if not procedure.plan.current:
        _finish(procedure)
    return 0


def _procedure(operation: Operation, run: Run) -> Procedure:
    procedure = (Rotation if operation.action == ROTATE_KEYS else Patching)(operation, run)
    if not hasattr(procedure.build, "layout"):
        _give_up_turn(operation, run)
        raise Wait(BLOCKED, "The cluster has no working control-plane node.", REPLAN_SECONDS)
    return procedure


def _plan(procedure: Procedure) -> None:
    operation, plan = procedure.operation, procedure.make_plan()
    blockers = sorted({blocker["key"] for blocker in plan.blockers})
    plan.digest = keyed_digest(operation.uid, plan.steps, plan.effects, blockers)
    with writes.editing(None, operation) as current:
        if not (current.approved_at and current.stored_plan):  # otherwise the earlier plan has just been approved
            procedure.run.write(stored_plan=plan.model_dump(mode="json"))


def _take_turn(operation: Operation, run: Run) -> None:
    """Raise Wait unless nothing else is disrupting the cluster. Its reconciler starts nothing such during a turn."""
    window = operation.cluster.rke.maintenance_window
    if window and not (operation.starts_now or operation.progress.stage) and (why := window.why_closed(timezone.now())):
        raise Wait(AWAITING_WINDOW, why, WINDOW_POLL_SECONDS)
    with writes.editing(None, operation.cluster) as cluster:
        if activity := _other_activity(cluster):
            raise Wait("Waiting", f"Waiting for {activity}.", POLL_SECONDS)
        if Operation.objects.filter(pk=operation.pk).exclude(hold="").exists():
            raise Wait("InProgress", "Pausing.", 0)
        step = operation.plan.current
        run.write(has_turn=True, at_work=step.node if step else "")


def _other_activity(cluster: Cluster) -> str:
    rollout = Rollout.of(cluster)
    if other := Operation.holding_turn(cluster):
        return f"a step of the operation {other}"
    if rollout.trial or rollout.cordoned or cluster.condition(UP_TO_DATE).reason == "InProgress":
        return "the cluster's plan"
    if cluster.nodes.filter(standing__in=(MemberState.JOINING, MemberState.RETIRING), halted=False).exists():
        return "a change of the control plane's members"
    is_running = cluster.lease_until and cluster.lease_until > timezone.now()
    return "the cluster's other work" if is_running or cluster.restore else ""


def _advance(procedure: Procedure, step: Step) -> None:
    operation, run = procedure.operation, procedure.run
    if step.state != "Running":
        step.state = "Running"
        procedure.save(failure="")
    try:
        procedure.carry_out(step)
        step.state = "Done"
    except NothingToDo as nothing:
        step.state, step.note = "Skipped", str(nothing)
    except Unsafe as unsafe:
        step.state, procedure.progress.since = "Pending", None
        if not procedure.progress.has_cordoned:
            procedure.progress = Progress()  # it has not begun, so it waits for the window again too
        procedure.save()
        _give_up_turn(operation, run)
        raise Wait(BLOCKED, str(unsafe), UNSAFE_SECONDS) from None
    except Failed as failure:
        return _stop(procedure, step, failure)
    procedure.progress = Progress()
    procedure.save()
    run.log(f"{step.title}. {(step.note or step.state).removesuffix('.')}", source=step.node or operation.name)
    _give_up_turn(operation, run)


def _stop(procedure: Procedure, step: Step, failure: Failed) -> None:
    procedure.after_failure(step)
    step.state, procedure.progress.since = "Failed", None
    procedure.save(hold=STOPPED, failure=failure.message)
    procedure.run.log(failure.message, source=step.node, error=True)
    Event.record(procedure.operation, "OperationStopped", failure.message, warning=True)
    _give_up_turn(procedure.operation, procedure.run)


def _finish(procedure: Procedure) -> None:
    operation = procedure.operation
    procedure.run.write(finished_at=timezone.now(), hold="")
    _give_up_turn(operation, procedure.run)
    if operation.action != REBOOT and any(step.state == "Done" for step in procedure.plan.steps):
        ClusterCheck.start_after(procedure.cluster, "rotation" if operation.action == ROTATE_KEYS else "patch")


def _give_up_turn(operation: Operation, run: Run) -> None:
    if operation.has_turn:
        worked_on = Node.objects.filter(cluster=operation.cluster_id, name=operation.at_work)
        run.write(has_turn=False, at_work="")
        HostHealth.examine_soon(worked_on)
        wake(operation.cluster)
        wake_all(Operation.unfinished(operation.cluster).exclude(pk=operation.pk))


def _cancel(operation: Operation, run: Run) -> None:
    """A node that does not work stays cordoned."""
    _give_up_turn(operation, run)
    step, cluster = operation.plan.current, operation.cluster
    node = cluster.nodes.filter(name=step.node).first() if step and operation.progress.has_cordoned else None
    if node and node.kubelet_is_ready and not cluster.deleted_at:
        Patching(operation, run).uncordon(node.name)


FINALIZER = Finalizer(
    "Uncordoning its node",
    _cancel,
    lambda operation: [f"The cordon of {operation.plan.current.node}"] if operation.progress.has_cordoned else [],
)
