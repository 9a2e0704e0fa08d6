"""The change that a fleet update makes to one cluster: its preview, and the write."""

from asgiref.sync import async_to_sync
from django.core.exceptions import PermissionDenied
from django.http import Http404

from clusters.kube.client import ERRORS, Api, explain
from clusters.models import Cluster
from clusters.templating import applying, differences
from console.core.models import User
from console.core.resource import losses, writes
from console.core.values.problems import Conflict, Invalid
from nodes.drain import dry_run
from nodes.drain.dry_run import Blocker
from nodes.engine.upgrade import actions
from nodes.engine.upgrade.preview import Preview, drain_options
from nodes.engine.upgrade.record import Plan as EnginePlan
from nodes.models import FleetUpdate, HostHealth, Operation
from nodes.models.membership import stops_api
from nodes.pools import actions as pool_actions
from nodes.pools.roll_plan import RollPlan
from nodes.values.fleet import ClusterPlan
from nodes.values.operations import PATCH

#: What a write to a cluster can be refused with.
REFUSALS = (Conflict, Invalid, PermissionDenied, Http404)
API_OUTAGE = "The Kubernetes API is unavailable for a moment, since no other node can serve it."


def why_left_out(update: FleetUpdate, cluster: Cluster, actor: User) -> str:
    if cluster.custody:
        return "This console no longer manages it."
    if not cluster.is_accessible_to(actor, "change"):
        return f"Only {cluster.required_role('change', actor)} can change it."
    if update.template_name and (not cluster.template or cluster.template.name != update.template_name):
        return f"It does not come from the template {update.template_name}."
    if cluster.provider_name == Cluster.IMPORTED or (update.patch and not cluster.uses_engine):
        return "Moorage does not build it."
    return ""


def preview(update: FleetUpdate, cluster: Cluster, actor: User) -> ClusterPlan:
    """Return an empty plan if there is nothing to do. Raises one of REFUSALS if the change cannot be made."""
    if not cluster.condition("Provisioned").status:
        raise Conflict("It is not built yet.")
    if update.patch:
        return _preview_patch_run(cluster)
    earlier = actions.preview(cluster)
    pools_before = dict(cluster.nodepools.values_list("name", "template"))
    with writes.dry_run():
        changed = _write_spec(update, cluster, actor)
        engine = actions.preview(changed)
        moved = [pool for pool in changed.nodepools.for_display() if pools_before.get(pool.name) != pool.template_id]
        rolls = [roll for pool in moved if not pool.deleted_at and (roll := RollPlan.of(pool)).nodes]
        plan = ClusterPlan(changes=_changes(cluster, changed))
    plan.facts = list(plan.changes)
    if lost := losses.of(cluster, changed):
        plan.warnings.append(f"It removes {losses.as_text(lost)}.")
        plan.facts += [loss.partition(", ")[0] for loss in lost]  # without a count of pods, which keeps changing
    if engine and engine.plan.steps and not _is_only_from_moorage(engine, earlier):
        _add_engine_plan(plan, actions.dry_run_plan(engine))
    for roll in rolls:
        plan.rolled_pools.append(roll.pool.name)
        plan.steps.append(f"Replace the nodes of the pool {roll.pool}: {', '.join(roll.changes)}")
        plan.facts.append(f"roll {roll.pool} {roll.pool.template.digest}")
    return plan


def write(update: FleetUpdate, cluster: Cluster, plan: ClusterPlan, actor: User) -> str:
    """Make the change. Returns the name of the operation that carries it out, if it needs one."""
    if update.patch:
        return writes.save(actor, Operation(cluster=cluster, tenant=cluster.tenant, action=PATCH)).name
    for pool in _write_spec(update, cluster, actor).nodepools.for_display().filter(name__in=plan.rolled_pools):
        pool_actions.approve(actor, pool)
    return ""


def _write_spec(update: FleetUpdate, cluster: Cluster, actor: User) -> Cluster:
    spec = {"template": {"revision": update.template_revision}} if update.template_name else {}
    if not (spec or f"{cluster.kubernetes_version}.".startswith(f"{update.kubernetes_version}.")):
        spec = {"kubernetesVersion": update.kubernetes_version}  # type: ignore[dict-item]
    changed: Cluster = applying.patch(actor, cluster, spec)
    return changed


def _changes(old: Cluster, new: Cluster) -> list[str]:
    if old.template_revision != new.template_revision:
        found = differences.between(applying.rendered(old), applying.rendered(new))
        return [f"Revision: {old.template_revision} → {new.template_revision}", *map(str, found)]
    if old.kubernetes_version != new.kubernetes_version:
        return [f"Kubernetes: {old.kubernetes_version} → {new.kubernetes_version}"]
    return []


def _is_only_from_moorage(now: Preview, earlier: Preview | None) -> bool:
    """A plan that a new Moorage brought is not part of the update, unless the change cannot be made without it."""
    return bool(now.plan.is_from_moorage and earlier and now.plan.facts == earlier.plan.facts)


def _add_engine_plan(plan: ClusterPlan, engine: EnginePlan) -> None:
    # A revision's own lines have the whole path of each setting.
    plan.changes += [new for new in engine.changes if not any(known.endswith(new) for known in plan.changes)]
    if engine.is_upgrade:
        plan.steps.append("Take a snapshot, and rehearse the upgrade on it")
    for step in engine.steps:
        verb = "Change" if step.actions else "Drain and restart" if step.drain else "Restart"
        plan.steps.append(f"{verb} {step.title}")
    if engine.interrupts_api:
        plan.warnings.append(API_OUTAGE)
    if engine.policy_count:
        plan.warnings.append(f"{engine.policy_count} NetworkPolicies start to act: {', '.join(engine.policies[:10])}.")
    if engine.unrehearsed:
        plan.warnings.append(f"Its drains could not be tried. {engine.unrehearsed}")
    plan.warnings += [problem.message for problem in engine.problems]
    _add_blockers(plan, engine.blockers)
    plan.facts += sorted(engine.lasting_facts)


def _add_blockers(plan: ClusterPlan, blockers: list[Blocker]) -> None:
    plan.warnings += [f"{blocker.pod} blocks the drain of {blocker.node}. {blocker.cause}" for blocker in blockers]
    plan.facts += sorted({blocker.key for blocker in blockers})


def _preview_patch_run(cluster: Cluster) -> ClusterPlan:
    nodes = sorted(cluster.nodes.filter(imported=False, deleted_at=None), key=lambda node: not node.is_core)
    members = [node for node in nodes if node.serves]
    plan = ClusterPlan(changes=["Patch every host that has updates"], facts=[PATCH])
    for node in nodes:
        record = HostHealth.of(node)
        count = record.operating_system.update_count if record else None
        plan.steps.append(f"Drain, update and reboot {node}{'' if count is None else f' ({count} updates known)'}")
    if any(stops_api([node], members) for node in members):
        plan.warnings.append(API_OUTAGE)
    drains = [{node.name: drain_options(cluster, node)} for node in nodes if node.kubelet_is_ready]
    if not (connection := cluster.connection):
        return plan

    async def find_blockers() -> list[Blocker]:
        async with Api(connection) as api:
            return await dry_run.find_blockers(api, drains)

    try:
        _add_blockers(plan, async_to_sync(find_blockers)())
    except ERRORS as error:
        plan.warnings.append(f"Its drains could not be tried. {explain(error, connection)[1]}")
    return plan
