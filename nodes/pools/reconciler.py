"""Keeps each pool at its quantity, on its template and in health."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.utils import timezone

from console.core.live import publish
from console.core.models import Event
from console.core.outcomes import Failed, Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion, status, writes
from console.core.values.conditions import BLOCKED, Condition
from console.core.values.problems import Invalid
from nodes.engine.upgrade.record import PDB_GRACE_PERIOD, REPLAN_SECONDS
from nodes.models import Node, NodePool
from nodes.models.roles import ROLE_FIELDS
from nodes.values import pool_policy

from . import autoscaler, batches, repair, report
from .replacement import Replacement

REPAIR = "Repair"


@dataclass
class Pass:
    """One look at a pool, and what it decides."""

    pool: NodePool
    run: Run
    nodes: list[Node]
    #: What differs from the template, for each node where something does.
    outdated: dict[str, list[str]]
    now: datetime = field(default_factory=timezone.now)
    #: The seconds until something falls due.
    timers: list[float] = field(default_factory=list)
    #: Why the pool has stopped replacing machines that fail to start.
    gave_up: str = ""
    #: No outdated node may go in this pass.
    is_held: bool = False
    #: The names of the nodes to add, and of those to remove, each with the reason and message of its event.
    to_add: Sequence[str] = ()
    to_remove: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def staying(self) -> list[Node]:
        return [node for node in self.nodes if not (node.deleted_at or node.name in self.to_remove)]

    def remove(self, node: Node, reason: str = "", why: str = "") -> None:
        self.to_remove[node.name] = (reason, f"Replacing {node}, {why}")

    def is_current(self, current: NodePool) -> bool:
        """Whether all that people can change is still as it was read. Asked under the tenant's lock."""
        staying = sum(not node.deleted_at for node in self.nodes)
        return _inputs(current) == _inputs(self.pool) and current.nodes.filter(deleted_at=None).count() == staying


def _inputs(pool: NodePool) -> tuple[object, ...]:
    return pool.generation, pool.approved_digest, pool.template.digest, pool.cluster.deleted_at


def reconcile(pool: NodePool, run: Run) -> float | None:
    """Reads without the tenant's lock, and takes it only to decide, for each batch, and to report."""
    if pool.cluster.deleted_at:
        return None
    timers = [autoscaler.reconcile(pool, run)] if pool.is_autoscaled else []
    rehearsed = run.call(Replacement.of(pool, pool.outdated_nodes).rehearsed) if pool.outdated_nodes else None
    started = time.monotonic()
    look = _read(pool, run, timers)
    with writes.editing(None, pool) as current:
        if current.deleted_at or not look.is_current(current):
            return 0
        look.pool = current
        _replace_failed(look)
        _repair(look)
        _mind_blockers(look, rehearsed)
        _resize(look)
    is_done = _carry_out(look, time.monotonic() - started)
    with writes.editing(None, pool) as current:
        if not look.is_current(current):
            return 0
        look.pool, look.to_remove = current, {}
        _report(look)
    if not is_done:
        return 0
    if look.gave_up:
        raise Wait(BLOCKED, look.gave_up, min(look.timers, default=3600))
    return min(look.timers, default=None)


def _read(pool: NodePool, run: Run, timers: list[float]) -> Pass:
    pool = NodePool.objects.for_display().filter(pk=pool.pk).first() or pool  # the autoscaler may have resized it
    nodes, differences = pool.read_nodes(), pool.template.comparer()
    outdated = {node.name: found for node in nodes if not node.deleted_at and (found := differences(node))}
    return Pass(pool, run, nodes, outdated, timers=timers)


def _carry_out(look: Pass, reading_seconds: float) -> bool:
    """False if some of it is left for the next run, which plans afresh."""
    names, done = [*look.to_remove, *look.to_add], 0
    by_name = {node.name: node for node in look.nodes}
    for batch in batches.for_one_turn(names, reading_seconds):
        with publish.together(), writes.exclusively(look.pool):
            # In the watcher's order, and before their pool.
            found = {node.name for node in look.pool.cluster.nodes.filter(name__in=batch).locked().only("name")}
            current = writes.locked(None, look.pool)
            is_name_taken = bool(found - look.to_remove.keys())
            if look.run.is_interrupted or is_name_taken or not look.is_current(current):
                break
            for name in batch:
                if name in look.to_remove:
                    _remove(current, by_name[name], *look.to_remove[name])
                else:
                    look.nodes.append(_add(current, name))
        done += len(batch)
    return done == len(names)


def _add(pool: NodePool, name: str) -> Node:
    roles = {role: getattr(pool, role) for role in ROLE_FIELDS}
    try:
        return writes.save(None, Node(cluster=pool.cluster, pool=pool, template=pool.template, name=name, **roles))
    except Invalid as invalid:
        raise Failed("NodeRefused", f"The node {name} cannot be added. {invalid}") from None


def _remove(pool: NodePool, node: Node, reason: str, message: str) -> None:
    node.deleted_at = deletion.mark(node).deleted_at
    if reason:
        Event.record(pool, reason, message, warning=True)


def _replace_failed(look: Pass) -> None:
    """Machines that never started are replaced ever more slowly, and in the end left to show the provider's error."""
    failed = [node for node in look.staying if node.halted and not node.condition("Saved").status]
    cured = [node for node in failed if node.name in look.outdated]
    for node in cured:  # nothing runs on them, so this needs no consent
        look.remove(node, "Replaced", "which failed with an earlier template")
    have_all_joined = len(look.staying) >= look.pool.quantity and all(node.has_been_ready for node in look.staying)
    if cured or have_all_joined:
        look.run.write(**look.pool.forget_failures())
    for node in failed:
        if node.name not in look.to_remove:
            _try_another(look, node, datetime.fromisoformat(node.outcome.since))


def _try_another(look: Pass, node: Node, failed_at: datetime) -> None:
    pool = look.pool
    # Machines that were made side by side belong to one round, whenever each of them fails.
    number = pool.failed_rounds - bool(pool.retried_at and node.created_at < pool.retried_at)
    if number >= len(repair.RETRY_DELAYS):
        look.gave_up = f"Its machines failed {number + 1} times running, so it makes no more. {node}: {node.note}"
    elif (left := (failed_at + repair.RETRY_DELAYS[number] - look.now).total_seconds()) > 0:
        look.timers.append(left)
    else:
        look.remove(node, "Replaced", f"which failed to start. {node.note}")
        if number == pool.failed_rounds:
            look.run.write(failed_rounds=number + 1, retried_at=look.now)


def _repair(look: Pass) -> None:
    pool, cluster = look.pool, look.pool.cluster
    if not pool.delete_not_ready_after:
        return
    if not cluster.condition("Ready").status:
        waiting = Condition(REPAIR, None, "ClusterNotReady", "Nothing is replaced while the cluster is not ready.")
        look.run.write(waiting, unready_since={})
        return
    unready = {str(node.uid): node for node in look.staying if _is_unhealthy(node, look)}
    everyone = cluster.nodes.filter(deleted_at=None, has_been_ready=True)
    groups = {
        "pool": repair.Health(len(unready), len(look.staying)),
        "cluster": repair.Health(everyone.filter(phase__in=report.SILENT).count(), everyone.count()),
    }
    if unready and (obstacle := repair.obstacle(groups, pool.max_unhealthy_percent)):
        # The clocks start again, so that the last to recover from an outage are not replaced as the first return.
        look.run.write(Condition(REPAIR, False, "TooManyUnready", obstacle), unready_since={})
        look.timers.append(report.LOOK_AGAIN_SECONDS)
        return
    since = repair.keep_times(pool.unready_since, unready, look.now)
    for uid, left in repair.seconds_left(since, pool.delete_not_ready_after, look.now).items():
        if left > 0:
            look.timers.append(left)
        elif not unready[uid].has_been_ready:
            _try_another(look, unready[uid], datetime.fromisoformat(since[uid]))
        else:
            look.remove(unready[uid], "Repaired", f"not ready for {pool.delete_not_ready_after} s")
    who = ", ".join(node.name for node in unready.values()) or "A node"
    message = f"{who} will be replaced after {pool.delete_not_ready_after} s of not being ready."
    look.run.write(Condition(REPAIR, True, "Watching", message), unready_since=since)


def _is_unhealthy(node: Node, look: Pass) -> bool:
    if node.is_ready or not (saved := node.condition("Saved")).status or node.state == "Unknown":
        return False
    if node.has_been_ready:
        return True
    left = (datetime.fromisoformat(saved.since) + repair.JOINING_GRACE - look.now).total_seconds()
    look.timers += [left] * (left > 0)
    return left <= 0


def _mind_blockers(look: Pass, rehearsed: Replacement | None) -> None:
    """A blocker that the approval did not know of holds the roll, and ends it unless it soon clears."""
    pool, blockers = look.pool, rehearsed.blockers if rehearsed and look.outdated else []
    is_bound = pool.is_rolling and pool.approved_blockers is not None
    news = [each for each in blockers if is_bound and each.key not in pool.approved_blockers]
    since = (pool.doubted_since or look.now) if news else None
    look.is_held = bool(news or (is_bound and (not rehearsed or rehearsed.unrehearsed)))
    if look.outdated:
        look.timers.append(2 if look.is_held or not rehearsed else REPLAN_SECONDS)
    if since and (look.now > since + PDB_GRACE_PERIOD or not all(each.budget for each in news)):
        stopped = f"Stopped replacing nodes until you approve again. {news[0].pod} on {news[0].node}: {news[0].cause}"
        Event.record(pool, "PlanChanged", stopped, warning=True)
        pool.approved_digest, since = "", None
    look.run.write(blockers=[each.stored() for each in blockers], doubted_since=since)


def _resize(look: Pass) -> None:
    pool = look.pool
    replaced = look.outdated.keys() if pool.is_rolling else set()
    for node in look.staying:
        if node.name in replaced and not pool.cluster.build_started:
            look.remove(node)  # nothing runs on it, and no new node would become ready while it waits
    by_name = {node.name: node for node in look.staying}
    members = [
        pool_policy.Member(node.name, node.is_ready, node.created_at, node.name in replaced) for node in look.staying
    ]
    taken = set(pool.cluster.nodes.values_list("name", flat=True))
    leaving = len(look.nodes) - len(members)
    plan = pool_policy.plan(pool.hostname_prefix, pool.quantity, members, taken, leaving=leaving, surge=pool.max_surge)
    look.to_add = plan.create
    for name in plan.remove:
        if not (look.is_held and name in replaced):
            look.remove(by_name[name])


def _report(look: Pass) -> None:
    pool = look.pool
    outdated = {node.name: look.outdated[node.name] for node in look.staying if node.name in look.outdated}
    if any(node.deleted_at for node in look.nodes):
        look.timers.append(report.LOOK_AGAIN_SECONDS)  # a removal that gets blocked changes no phase
    look.run.write(
        report.updated(pool, look.nodes),
        report.up_to_date(pool, outdated),
        ready_count=sum(node.is_ready for node in look.staying),
        outdated_nodes=outdated,
        approved_digest=pool.approved_digest if outdated and pool.is_rolling else "",
    )
    switched_off = {REPAIR: not pool.delete_not_ready_after, autoscaler.CONDITION: not pool.is_autoscaled}
    with status.editing(look.run.held) as rows:
        for row in rows:
            row.conditions = [each for each in row.conditions if not switched_off.get(each["type"])]
            row.unready_since = {} if switched_off[REPAIR] else row.unready_since
            row.empty_since = {} if switched_off[autoscaler.CONDITION] else row.empty_since
