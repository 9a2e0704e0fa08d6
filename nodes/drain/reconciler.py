"""Drains a node in short passes. Between passes no worker is busy, and all state is in the node's row."""

from django.utils import timezone
from lightkube.resources import core_v1

from clusters.kube.client import Api, call_api
from console.core.models import Event
from console.core.outcomes import Interrupted, Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource import status
from console.core.values.conditions import BLOCKED, Condition
from nodes.models import Node
from nodes.values.drain.options import DELETION_DEFAULTS, DrainInput
from nodes.values.drain.plan import State
from nodes.values.drain.progress import DRAINED, Progress
from nodes.values.observations import ObservedNode

from . import eviction

POLL_SECONDS = 1
SLOW_POLL_SECONDS = 5
SKIPPED = "Skipped"
REMEDY = "The machine stays until that is resolved, or you delete those pods with kubectl."


def start_drain(node: Node, run: Run, options: DrainInput) -> None:
    now = timezone.now()
    progress = Progress.model_validate({"options": options, "startedAt": now, "leaving": bool(node.deleted_at)})
    run.write(progress.condition(now), drain=progress.stored())


def end_drain(node: Node, run: Run) -> None:
    """End the drain, if there is one, and remove its condition."""
    with status.editing(run.leased_row) as rows:
        if not rows:
            raise Interrupted
        for row in (*rows, node):
            row.drain = None
            row.conditions = [entry for entry in row.conditions if entry["type"] != DRAINED]


def record_cordon(node: Node, run: Run, on: bool) -> None:
    """Record the cordon before the watcher does, so that the opposite command is accepted at once."""
    with status.editing(run.leased_row) as rows:
        for row in (*rows, node):
            others = {key: value for key, value in row.internal_spec.items() if key != "unschedulable"}
            row.internal_spec = {**others, "unschedulable": True} if on else others


def continue_drain(node: Node, run: Run) -> float | None:
    """Make the next pass of a manual drain. A drain that fails does not fail the node's reconcile."""
    if node.has_running_drain:
        _run_pass(node, run)
    elif node.has_stale_drain and (connection := node.cluster.connection):
        live = call_api(run, connection, lambda api: api.find(core_v1.Node, node.name))
        if not (live and eviction.is_cordoned(live)):
            end_drain(node, run)
    return poll_interval(node) if node.has_running_drain else None


def poll_interval(node: Node) -> float:
    return POLL_SECONDS if node.is_ready else SLOW_POLL_SECONDS


def drain_before_deletion(node: Node, run: Run) -> None:
    """Raise Wait until the machine may be removed. After its timeout the drain shows as blocked, but continues."""
    progress, drained = node.drain_progress, node.condition(DRAINED)
    # A machine that no longer exists has no pods or data for stricter options to protect.
    options = DELETION_DEFAULTS if node.power == "missing" else node.deletion_drain_options
    if progress and progress.leaving and (drained.status or drained.reason == SKIPPED):
        return
    if not (progress and progress.leaving and progress.options.stored() == options.stored()):
        start_drain(node, run, options)
    _run_pass(node, run)
    drained = node.condition(DRAINED)
    if not node.drain or drained.status or drained.reason == SKIPPED:
        return
    if drained.status is None:
        raise Wait("Draining", drained.message, poll_interval(node))
    first, newline, rest = drained.message.partition("\n")
    raise Wait(BLOCKED, f"{first} {REMEDY}{newline}{rest}", SLOW_POLL_SECONDS)


def _run_pass(node: Node, run: Run) -> None:
    progress, connection = node.drain_progress, node.cluster.connection
    assert progress and connection
    error = ""
    try:
        if not call_api(run, connection, lambda api: _cordon_and_evict(api, node, progress)):
            end_drain(node, run)
            return
        record_cordon(node, run, True)
    except Retry as retry:
        error = retry.message
    drained = progress.condition(timezone.now(), error)
    if progress.leaving and error and drained.status is False and not progress.in_state(State.HELD, State.REFUSED):
        # A broken control plane must not block the removal, or a forced deletion would leave the machine running.
        drained = Condition(DRAINED, False, SKIPPED, f"The node could not be drained first. {error}")
    is_new_failure = drained.status is False and drained.reason != node.condition(DRAINED).reason
    run.write(drained, drain=progress.stored())
    if is_new_failure:
        Event.record(node, "DrainFailed", drained.message, warning=True)


async def _cordon_and_evict(api: Api, node: Node, progress: Progress) -> bool:
    """Return False if there is nothing left to drain, because the node is gone or someone has uncordoned it."""
    live = await api.find(core_v1.Node, node.name)
    if live is None or (progress.is_planned and not progress.leaving and not eviction.is_cordoned(live)):
        return False
    await eviction.set_cordon(api, live, True)
    pods = await eviction.pods_on(api, node.name)
    if not progress.is_planned or progress.refused or not eviction.is_cordoned(live):
        progress.plan(pods, await eviction.daemon_sets_of(api, pods))
    progress.observe(pods)
    if evictions := progress.to_evict(timezone.now()):
        await eviction.evict(api, evictions, progress.options.grace_period)
        pods = await eviction.pods_on(api, node.name)  # a finished pod disappears at once
        progress.observe(pods)
    if progress.leaving:
        is_ready = ObservedNode.of(live).reports("Ready")
        has_power = node.power not in ("off", "missing")
        progress.skip_stuck_pods(pods, timezone.now(), is_ready=is_ready, has_power=has_power)
    return True
