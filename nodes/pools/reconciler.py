"""Keeps each pool at its quantity, up to date with its template, and healthy."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from django.utils import timezone

from console.core.live import publish
from console.core.models import Event
from console.core.outcomes import Failed, Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion, status, writes
from console.core.values.conditions import BLOCKED, Condition
from console.core.values.problems import Invalid
from nodes.engine.health.actions import ask_for_repair
from nodes.engine.upgrade.record import PDB_GRACE_PERIOD, REPLAN_SECONDS
from nodes.models import HostHealth, Node, NodePool, Operation
from nodes.models.roles import ROLE_FIELDS
from nodes.values import pool_policy
from nodes.values.pool_policy import Member

from . import autoscaler, batches, conditions, repair
from .roll_plan import RollPlan

REPAIR = "Repair"


@dataclass
class Plan:
    """A pool as one reconcile read it, and the changes decided so far."""

    pool: NodePool
    run: Run
    nodes: list[Node]
    #: Each outdated node's differences from the template.
    outdated: dict[str, list[str]]
    now: datetime = field(default_factory=timezone.now)
    #: The delays after which the pool must be reconciled again. The shortest wins.
    timers: list[float] = field(default_factory=list)
    #: Why the pool has stopped replacing machines that fail to start.
    stop_message: str = ""
    #: Whether a blocker keeps this reconcile from removing outdated nodes.
    is_roll_held: bool = False
    #: The names of the nodes to add, and of those to remove, each with the reason and message of its event.
    to_add: Sequence[str] = ()
    to_remove: dict[str, tuple[str, str]] = field(default_factory=dict)

    @cached_property
    def at_work(self) -> list[str]:
        """The nodes that an operation is patching or rebooting."""
        return Operation.nodes_at_work(self.pool.cluster)

    @property
    def active_nodes(self) -> list[Node]:
        return [node for node in self.nodes if not (node.deleted_at or node.name in self.to_remove)]

    def remove(self, node: Node, reason: str = "", why: str = "") -> None:
        self.to_remove[node.name] = (reason, f"Replacing {node}, {why}")

    def is_current(self, current: NodePool) -> bool:
        """Whether all that users can change is still as it was read. Call it under the tenant's lock."""
        count = sum(not node.deleted_at for node in self.nodes)
        return _inputs(current) == _inputs(self.pool) and current.nodes.filter(deleted_at=None).count() == count


def _inputs(pool: NodePool) -> tuple[object, ...]:
    return pool.generation, pool.approved_digest, pool.template.digest, pool.cluster.deleted_at


def reconcile_pool(pool: NodePool, run: Run) -> float | None:
    """Read without the tenant's lock, and take it only to plan, to apply each batch, and to write the status."""
    if pool.cluster.deleted_at:
        return None
    timers = [autoscaler.reconcile(pool, run)] if pool.is_autoscaled else []
    roll = run.call(RollPlan.of(pool, pool.outdated_nodes).with_blockers) if pool.outdated_nodes else None
    started = time.monotonic()
    plan = _read(pool, run, timers)
    with writes.editing(None, pool) as current:
        if current.deleted_at or not plan.is_current(current):
            return 0
        plan.pool = current
        _replace_failed(plan)
        _repair(plan)
        _check_blockers(plan, roll)
        _resize(plan)
    is_done = _apply(plan, time.monotonic() - started)
    with writes.editing(None, pool) as current:
        if not plan.is_current(current):
            return 0
        plan.pool = current
        plan.to_remove = {}
        _write_status(plan)
    if not is_done:
        return 0
    if plan.stop_message:
        raise Wait(BLOCKED, plan.stop_message, min(plan.timers, default=3600))
    return min(plan.timers, default=None)


def _read(pool: NodePool, run: Run, timers: list[float]) -> Plan:
    pool = NodePool.objects.for_display().filter(pk=pool.pk).first() or pool  # the autoscaler may have resized it
    nodes = pool.read_nodes()
    differences = pool.template.diff_function()
    outdated = {node.name: changes for node in nodes if not node.deleted_at and (changes := differences(node))}
    return Plan(pool, run, nodes, outdated, timers=timers)


def _apply(plan: Plan, reading_seconds: float) -> bool:
    """Add and remove nodes in batches. Return False if some are left for the next reconcile, which plans again."""
    names = [*plan.to_remove, *plan.to_add]
    done = 0
    by_name = {node.name: node for node in plan.nodes}
    for batch in batches.within_time_slice(names, reading_seconds):
        with publish.batched(), writes.tenant_lock(plan.pool):
            # Lock the nodes in the same order as the watcher does, and before their pool.
            locked = {node.name for node in plan.pool.cluster.nodes.filter(name__in=batch).locked().only("name")}
            current = writes.locked(None, plan.pool)
            is_name_taken = bool(locked - plan.to_remove.keys())
            if plan.run.is_interrupted or is_name_taken or not plan.is_current(current):
                break
            for name in batch:
                if name in plan.to_remove:
                    _remove(current, by_name[name], *plan.to_remove[name])
                else:
                    plan.nodes.append(_add(current, name))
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


def _replace_failed(plan: Plan) -> None:
    """Replace machines that failed to start, with a growing delay. The last ones stay, to show the provider's error."""
    failed = [node for node in plan.active_nodes if node.halted and not node.condition("Saved").status]
    outdated = [node for node in failed if node.name in plan.outdated]
    for node in outdated:  # nothing runs on them, so this needs no approval
        plan.remove(node, "Replaced", "which failed with an earlier template")
    nodes = plan.active_nodes
    have_all_joined = len(nodes) >= plan.pool.quantity and all(node.has_been_ready for node in nodes)
    if outdated or have_all_joined:
        plan.run.write(**plan.pool.fields_reset_by_retry())
    for node in failed:
        if node.name not in plan.to_remove:
            _replace_with_backoff(plan, node, datetime.fromisoformat(node.outcome.since))


def _replace_with_backoff(plan: Plan, node: Node, failed_at: datetime) -> None:
    pool = plan.pool
    number = pool.failed_rounds
    if pool.retried_at and node.created_at < pool.retried_at:
        number -= 1  # machines that were created together belong to one round, whenever each of them fails
    if number >= len(repair.RETRY_DELAYS):
        plan.stop_message = (
            f"Its machines failed {number + 1} times in a row, so it makes no more. {node}: {node.status_message}"
        )
    elif (left := (failed_at + repair.RETRY_DELAYS[number] - plan.now).total_seconds()) > 0:
        plan.timers.append(left)
    else:
        plan.remove(node, "Replaced", f"which failed to start. {node.status_message}")
        if number == pool.failed_rounds:
            plan.run.write(failed_rounds=number + 1, retried_at=plan.now)


def _repair(plan: Plan) -> None:
    pool, cluster = plan.pool, plan.pool.cluster
    if not pool.delete_not_ready_after:
        return
    if not cluster.condition("Ready").status:
        waiting = Condition(REPAIR, None, "ClusterNotReady", "Nothing is replaced while the cluster is not ready.")
        plan.run.write(waiting, unready_since={})
        return
    unready = {str(node.uid): node for node in plan.active_nodes if _is_unhealthy(node, plan)}
    joined = cluster.nodes.filter(deleted_at=None, has_been_ready=True)
    groups = {
        "pool": repair.Health(len(unready), len(plan.active_nodes)),
        "cluster": repair.Health(joined.filter(phase__in=conditions.UNREADY_PHASES).count(), joined.count()),
    }
    if unready and (cause := repair.why_paused(groups, pool.max_unhealthy_percent)):
        # Restart the timers, so that the last nodes to recover from an outage are not replaced as the first return.
        plan.run.write(Condition(REPAIR, False, "TooManyUnready", cause), unready_since={})
        plan.timers.append(conditions.RECHECK_SECONDS)
        return
    since = repair.track_since(pool.unready_since, unready, plan.now)
    for uid, left in repair.seconds_left(since, pool.delete_not_ready_after, plan.now).items():
        if left > 0:
            plan.timers.append(left)
        elif not unready[uid].has_been_ready:
            _replace_with_backoff(plan, unready[uid], datetime.fromisoformat(since[uid]))
        elif seconds := _try_repair_first(unready[uid], datetime.fromisoformat(since[uid]), plan):
            plan.timers.append(seconds)
        else:
            plan.remove(unready[uid], "Repaired", f"not ready for {pool.delete_not_ready_after} s")
    names = ", ".join(node.name for node in unready.values()) or "A node"
    message = f"{names} will be replaced after {pool.delete_not_ready_after} s of not being ready."
    plan.run.write(Condition(REPAIR, True, "Watching", message), unready_since=since)


def _try_repair_first(node: Node, unready_since: datetime, plan: Plan) -> float:
    """Have its host repaired, once. Return how much longer to wait for that, or 0 if the node is to be replaced."""
    health = HostHealth.of(node)
    if health is None or node.power != "on" or node.halted:
        return 0
    if not (health.repair_asked_at and health.repair_asked_at > unready_since):
        is_examined = health.examined_at and health.examined_at > datetime.fromisoformat(node.condition("Ready").since)
        left = plan.pool.delete_not_ready_after + repair.DIAGNOSIS_SECONDS - (plan.now - unready_since).total_seconds()
        if not is_examined and left > 0:
            return min(left, conditions.RECHECK_SECONDS)
        if health.is_paused or not (health.offered_repairs or health.has_drift):
            return repair.seconds_to_recover(health.repair_tried_at if health.repair_count else None, plan.now)
        ask_for_repair(node, health)
        Event.record(plan.pool, "Repairing", f"Trying to repair {node} before it is replaced", warning=True)
    return repair.seconds_to_recover(health.repair_asked_at, plan.now)


def _is_unhealthy(node: Node, plan: Plan) -> bool:
    saved = node.condition("Saved")
    if node.is_ready or not saved.status or node.state == "Unknown" or node.name in plan.at_work:
        return False
    if node.has_been_ready:
        return True
    left = (datetime.fromisoformat(saved.since) + repair.JOIN_GRACE_PERIOD - plan.now).total_seconds()
    if left > 0:
        plan.timers.append(left)
    return left <= 0


def _check_blockers(plan: Plan, roll: RollPlan | None) -> None:
    """Hold the roll at a blocker that the approval did not cover. Withdraw the approval unless it clears soon."""
    pool = plan.pool
    blockers = roll.blockers if roll and plan.outdated else []
    is_limited = bool(_to_replace(plan)) and pool.approved_blockers is not None
    unapproved = [blocker for blocker in blockers if is_limited and blocker.key not in pool.approved_blockers]
    since = (pool.doubted_since or plan.now) if unapproved else None
    plan.is_roll_held = bool(unapproved or (is_limited and (not roll or roll.unrehearsed)))
    if plan.outdated:
        plan.timers.append(2 if plan.is_roll_held or not roll else REPLAN_SECONDS)
    if since and (plan.now > since + PDB_GRACE_PERIOD or not all(blocker.budget for blocker in unapproved)):
        first = unapproved[0]
        message = f"Stopped replacing nodes until you approve again. {first.pod} on {first.node}: {first.cause}"
        Event.record(pool, "PlanChanged", message, warning=True)
        pool.approved_digest = ""
        since = None
    plan.run.write(blockers=[blocker.stored() for blocker in blockers], doubted_since=since)


def _to_replace(plan: Plan) -> set[str]:
    """Outside the maintenance window, only the nodes whose successors have been added already."""
    if not plan.pool.is_rolling:
        return set()
    nodes = plan.active_nodes
    outdated = sorted((node for node in nodes if node.name in plan.outdated), key=pool_policy.keep_order, reverse=True)
    if plan.pool.why_roll_waits:
        outdated = outdated[: max(0, len(nodes) - plan.pool.quantity)]
    return {node.name for node in outdated}


def _resize(plan: Plan) -> None:
    pool = plan.pool
    replaced = _to_replace(plan)
    for node in plan.active_nodes:
        if node.name in replaced and not pool.cluster.build_started:
            plan.remove(node)  # nothing runs on it, and no new node would become ready while it waits
    nodes = {node.name: node for node in plan.active_nodes}
    members = [Member(name, node.is_ready, node.created_at, name in replaced) for name, node in nodes.items()]
    taken = set(pool.cluster.nodes.values_list("name", flat=True))
    leaving = len(plan.nodes) - len(members)
    sized = pool_policy.plan(pool.hostname_prefix, pool.quantity, members, taken, leaving=leaving, surge=pool.max_surge)
    plan.to_add = sized.create
    for name in sized.remove:
        if not (plan.is_roll_held and name in replaced):
            plan.remove(nodes[name])


def _write_status(plan: Plan) -> None:
    pool = plan.pool
    outdated = {node.name: plan.outdated[node.name] for node in plan.active_nodes if node.name in plan.outdated}
    if any(node.deleted_at for node in plan.nodes):
        plan.timers.append(conditions.RECHECK_SECONDS)  # a blocked removal changes no phase
    plan.run.write(
        conditions.updated(pool, plan.nodes),
        conditions.up_to_date(pool, outdated),
        ready_count=sum(node.is_ready for node in plan.active_nodes),
        outdated_nodes=outdated,
        approved_digest=pool.approved_digest if outdated and pool.is_rolling else "",
    )
    disabled = {REPAIR: not pool.delete_not_ready_after, autoscaler.CONDITION: not pool.is_autoscaled}
    with status.editing(plan.run.leased_row) as rows:
        for row in rows:
            row.conditions = [entry for entry in row.conditions if not disabled.get(entry["type"])]
            if disabled[REPAIR]:
                row.unready_since = {}
            if disabled[autoscaler.CONDITION]:
                row.empty_since = {}
