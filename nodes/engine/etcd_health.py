"""The reconciler of an EtcdCluster: reports its members' health, and runs its cluster's schedules."""

from dataclasses import asdict

from django.utils import timezone

from clusters.models import Cluster
from clusters.values.built import ETCD_WRITABLE
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource.queue import wake
from console.core.values.conditions import Condition
from nodes.models import EtcdCluster, Node
from nodes.models.etcd import HAS_SPACE
from nodes.releases import sources
from nodes.values.etcd.members import NEARLY_FULL, Members

from .etcd.control import Etcd
from .etcd.maintenance import quota_of
from .operations import schedule as patch_schedule
from .snapshots import schedule

HEALTHY_SECONDS = 60
UNHEALTHY_SECONDS = 15
FULL_REMEDY = "Moorage is freeing what it can. If this lasts, raise etcd's quota-backend-bytes."


def reconcile(record: EtcdCluster, run: Run) -> float | None:
    cluster = record.cluster
    if cluster is None or cluster.deleted_at or not cluster.condition("Provisioned").status:
        waiting = "Waiting for its cluster to be built." if cluster else f"Waiting for a cluster named '{record}'."
        run.write(Condition("Ready", None, "NotBuilt", waiting))
        return None
    schedule.reconcile_schedule(cluster, run)
    patch_schedule.reconcile_schedule(cluster)
    nodes = list(cluster.nodes.for_display().select_related(*Node.LOGIN_NEEDS).filter(etcd=True))
    etcd = Etcd(nodes, sources.release_of(cluster, "etcd"))
    try:
        members = run.call(lambda: etcd.close_after(etcd.read_members()))
    except Retry as retry:
        all_down = [{**member, "is_healthy": False, "is_leader": False} for member in record.members]
        run.write(Condition("Ready", False, retry.reason, retry.message), members=all_down, checked_at=timezone.now())
        return UNHEALTHY_SECONDS
    addresses = {node.internal_address for node in nodes}
    run.write(
        *_conditions(members),
        _space(members, quota_of(cluster)),
        members=[asdict(member) for member in members.all],
        has_strays=any(member.address not in addresses for member in members.all),
        checked_at=timezone.now(),
    )
    _show_alarm(record, cluster, run)
    if record.has_strays or record.needs_defragmenting or record.is_full:
        wake(cluster)
    return UNHEALTHY_SECONDS if members.down or record.is_full else HEALTHY_SECONDS


def _show_alarm(record: EtcdCluster, cluster: Cluster, run: Run) -> None:
    """Copy an alarm to the cluster, which would otherwise look healthy: the API server's checks still pass."""
    healthy = record.condition("Healthy")
    if healthy.reason == "Alarm":
        run.write(Condition(ETCD_WRITABLE, False, "Alarm", f"Its etcd has an alarm. {healthy.message}"), on=cluster)
    elif cluster.condition(ETCD_WRITABLE).status is False:
        run.write(Condition(ETCD_WRITABLE, True, "NoAlarm", "Its etcd has no alarm."), on=cluster)


def _space(members: Members, quota: int) -> Condition:
    """The quota counts the whole file, but etcd fills the free pages in it before it grows."""
    in_use = max(member.size_in_use for member in members.all)
    if in_use < quota * NEARLY_FULL:
        return Condition(HAS_SPACE, True, HAS_SPACE, f"Its data is well within its quota of {quota >> 20} MiB.")
    use = f"Its data and their recent history take {in_use >> 20} of {quota >> 20} MiB."
    remedy = "Delete objects, or raise" if in_use < quota else "It may refuse even deletions, so raise"
    return Condition(HAS_SPACE, False, "NearlyFull", f"{use} {remedy} etcd's quota-backend-bytes.")


def _conditions(members: Members) -> list[Condition]:
    count, down = len(members.voters), ", ".join(map(str, members.down))
    if not members.has_quorum:
        ready = Condition("Ready", False, "NoQuorum", f"It has lost its quorum, and takes no writes. Down: {down}.")
    else:
        spare = f"It can lose {members.spare or 'no'} more."
        up = f"{count - len(members.down)} of {count} members are up." if count > 1 else "Its one member is up."
        ready = Condition("Ready", True, "Quorum", f"{up} {spare}")
    if alarms := sorted({alarm for member in members.all for alarm in member.alarms}):
        remedy = FULL_REMEDY if alarms == ["NOSPACE"] else "Replace the member at fault."
        return [ready, Condition("Healthy", False, "Alarm", f"It takes no writes: {', '.join(alarms)}. {remedy}")]
    if down:
        return [ready, Condition("Healthy", False, "MemberDown", f"Down: {down}. Bring that back, or delete its node.")]
    return [ready, Condition("Healthy", True, "Healthy", "No member is down, and there is no alarm.")]
