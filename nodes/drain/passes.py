"""Drains a node in short passes. Between two of them, no worker is held and all that is known is in the node's row."""

from django.utils import timezone
from lightkube.resources import core_v1

from clusters.kube.calls import call_api
from clusters.kube.client import Api
from console.core.models import Event
from console.core.outcomes import Interrupted, Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource import status
from console.core.values.conditions import BLOCKED, Condition
from nodes.models import Node
from nodes.values.drain.options import ON_LEAVING, DrainInput
from nodes.values.drain.plan import State
from nodes.values.drain.progress import DRAINED, Progress
from nodes.values.observations import ObservedNode

from . import calls

BRISK_SECONDS, SLOW_SECONDS = 1, 5
SKIPPED = "Skipped"
WAY_OUT = "The machine stays until that clears, or you delete such pods with kubectl."


def begin(node: Node, run: Run, options: DrainInput) -> None:
    now = timezone.now()
    progress = Progress.model_validate({"options": options, "startedAt": now, "leaving": bool(node.deleted_at)})
    run.write(progress.verdict(now), drain=progress.stored())


def forget(node: Node, run: Run) -> None:
    """End the drain, if there is one, and remove its condition."""
    with status.editing(run.held) as rows:
        if not rows:
            raise Interrupted
        for each in (*rows, node):
            each.drain, each.conditions = None, [entry for entry in each.conditions if entry["type"] != DRAINED]


def note_cordon(node: Node, run: Run, on: bool) -> None:
    """Ahead of the watcher, so that the opposite command is accepted at once."""
    with status.editing(run.held) as rows:
        for each in (*rows, node):
            others = {key: value for key, value in each.internal_spec.items() if key != "unschedulable"}
            each.internal_spec = {**others, "unschedulable": True} if on else others


def carry_on(node: Node, run: Run) -> float | None:
    """For a drain that was asked for. However it ends, the node's run has not failed."""
    if node.has_running_drain:
        _make_pass(node, run)
    elif node.has_outdated_drain and (connection := node.cluster.connection):
        live = call_api(run, connection, lambda api: api.find(core_v1.Node, node.name))
        if not (live and calls.is_cordoned(live)):
            forget(node, run)
    return pause(node) if node.has_running_drain else None


def pause(node: Node) -> float:
    return BRISK_SECONDS if node.is_ready else SLOW_SECONDS


def before_deletion(node: Node, run: Run) -> None:
    """Returns once the machine may go. Past its timeout the drain is shown as blocked, and still goes on."""
    progress, drained = node.drain_progress, node.condition(DRAINED)
    options = ON_LEAVING if node.power == "missing" else node.leaving_options  # with nothing left to protect
    if progress and progress.leaving and (drained.status or drained.reason == SKIPPED):
        return
    if not (progress and progress.leaving and progress.options.stored() == options.stored()):
        begin(node, run, options)
    _make_pass(node, run)
    drained = node.condition(DRAINED)
    if not node.drain or drained.status or drained.reason == SKIPPED:
        return
    if drained.status is None:
        raise Wait("Draining", drained.message, pause(node))
    first, newline, rest = drained.message.partition("\n")
    raise Wait(BLOCKED, f"{first} {WAY_OUT}{newline}{rest}", SLOW_SECONDS)


def _make_pass(node: Node, run: Run) -> None:
    progress, connection, trouble = node.drain_progress, node.cluster.connection, ""
    assert progress
    assert connection
    try:
        if not call_api(run, connection, lambda api: _advance(api, node, progress)):
            forget(node, run)
            return
        note_cordon(node, run, True)
    except Retry as retry:
        trouble = retry.message
    verdict = progress.verdict(timezone.now(), trouble)
    if progress.leaving and trouble and verdict.status is False and not progress.having(State.HELD, State.REFUSED):
        # A broken control plane must not keep a machine running, which force would then abandon.
        verdict = Condition(DRAINED, False, SKIPPED, f"The node could not be drained first. {trouble}")
    is_news = verdict.status is False and verdict.reason != node.condition(DRAINED).reason
    run.write(verdict, drain=progress.stored())
    if is_news:
        Event.record(node, "DrainFailed", verdict.message, warning=True)


async def _advance(api: Api, node: Node, progress: Progress) -> bool:
    """False if there is nothing to drain any more: the node is gone, or someone has uncordoned it."""
    live = await api.find(core_v1.Node, node.name)
    if live is None or (progress.is_planned and not progress.leaving and not calls.is_cordoned(live)):
        return False
    await calls.set_cordon(api, live, True)
    pods = await calls.pods_on(api, node.name)
    if not progress.is_planned or progress.refused or not calls.is_cordoned(live):
        progress.plan(pods, await calls.daemon_sets_of(api, pods))
    progress.observe(pods)
    if due := progress.to_evict(timezone.now()):
        await calls.evict(api, due, progress.options.grace_period)
        progress.observe(pods := await calls.pods_on(api, node.name))  # a finished pod goes at once
    if progress.leaving:
        is_ready, has_power = ObservedNode.of(live).reports("Ready"), node.power not in ("off", "missing")
        progress.write_off(pods, timezone.now(), is_ready=is_ready, has_power=has_power)
    return True
