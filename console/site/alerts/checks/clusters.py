"""Checks of clusters, their etcd, add-ons and snapshots, and the links between edge clusters."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from clusters.edge.models import EdgeCluster
from clusters.edge.models.clusters import DOWN
from clusters.models import Cluster, Revocation
from clusters.models.clusters import STALE
from clusters.values.built import AWAITING_APPROVAL, CONTROLLERS_READY, DNS_READY, SUPERSEDED, UP_TO_DATE, WORKERS_READY
from console.site.alerts.findings import (
    CONSEQUENCE_DELAY,
    CRITICAL,
    RETRY_DELAY,
    UNKNOWN,
    Alert,
    Finding,
)
from console.site.queries import defer_slow, has_condition
from nodes.engine.upgrade.record import PAUSED, STOPPED, Rollout
from nodes.models import AddOn, EtcdCluster, FleetUpdate, Node, Operation, Snapshot, membership
from nodes.models.checks import CHECKED
from nodes.models.etcd import HAS_SPACE
from nodes.status.serving import NO_WORKER
from nodes.values.etcd.members import MemberState

from .scan import Scan

ETCD_ALARM = Alert("EtcdUnhealthy", "is unhealthy", "Check its members", severity=CRITICAL)
ETCD_UNHEALTHY = replace(ETCD_ALARM, delay=CONSEQUENCE_DELAY)
ADD_ON_DEGRADED = Alert("AddOnDegraded", "is degraded", "Check its pods", delay=CONSEQUENCE_DELAY)
TAKEN_OVER = Alert("Superseded", "is managed by another console", "Reclaim or forget it")
UNAVAILABLE = Alert("ClusterUnavailable", "is unavailable", "Check the cluster", severity=CRITICAL, delay=10)
CONTROLLER_DOWN = Alert(
    "ControllerDown",
    "has a controller that is not running",
    "Check its nodes",
    "nodes",
    severity=CRITICAL,
    aspect="controllers",
    delay=CONSEQUENCE_DELAY,
)
NO_WORKERS = Alert("NoWorker", "has no worker", "Add a worker", "nodepools", aspect="workers", delay=RETRY_DELAY)
WORKERS_DOWN = replace(NO_WORKERS, predicate="has no worker that takes pods", remedy="Check its nodes", page="nodes")
DNS_DOWN = Alert(
    "DNSUnavailable", "has no working DNS", "Check its pods", severity=CRITICAL, aspect="dns", delay=RETRY_DELAY
)
CHECK_FAILED = Alert("CheckFailed", "failed its last check", "See the findings", "checks", aspect="check")
PLAN_STOPPED = Alert("PlanStopped", "has a plan that stopped", "Review the plan")
PLAN_PAUSED = Alert("PlanPaused", "has a paused plan", "Review the plan", aspect="plan", delay=RETRY_DELAY)
PLAN_AWAITS_APPROVAL = replace(PLAN_PAUSED, reason="PlanAwaitsApproval", predicate="has a plan that awaits approval")
OPERATION_STOPPED = Alert("OperationStopped", "has stopped", "Review it", aspect="plan")
OPERATION_PAUSED = Alert("OperationPaused", "is paused", "Review it", aspect="plan", delay=RETRY_DELAY)
OPERATION_AWAITS_APPROVAL = replace(OPERATION_PAUSED, reason="OperationAwaitsApproval", predicate="awaits approval")
#: By the phase of an operation or a fleet update.
PLAN_ALERTS = {STOPPED: OPERATION_STOPPED, PAUSED: OPERATION_PAUSED, "AwaitingApproval": OPERATION_AWAITS_APPROVAL}
# What has been deleted takes space until the API server compacts the history, up to ten minutes later.
ETCD_NEARLY_FULL = Alert("EtcdNearlyFull", "is near its quota", "Check its size", aspect="space", delay=660)
TUNNEL_DOWN = Alert("TunnelDown", "has a tunnel down", "See its tunnels", aspect="links")
MEMBER_SILENT = Alert("MemberSilent", "is silent", "Check its member", aspect="links")
MESH_DEGRADED = Alert("MeshDegraded", "is degraded", "Review it", aspect="links", delay=RETRY_DELAY)
STATUS_STALE = Alert("StatusStale", "has a stale status", "See the cause", aspect="watching", delay=RETRY_DELAY)
NOT_REVOKED = Alert(
    "AccessNotRevoked", "still has access that was revoked", "Open the cluster", aspect="access", delay=RETRY_DELAY
)
#: For how long a planned restart excuses an outage.
MAX_PLANNED_OUTAGE = timedelta(minutes=5)


def check_etcd(scan: Scan) -> Iterator[Finding]:
    for etcd, failure in scan.stuck_or_matching(EtcdCluster, Q(phase__in=("Unavailable", "Degraded"))):
        health = etcd.condition("Ready" if etcd.phase == "Unavailable" else "Healthy")
        is_cluster_down = etcd.cluster_id in scan.unavailable_clusters
        has_faulty_node = any(node.etcd for node in scan.faulty_nodes(etcd.cluster_id))
        if health.status is False and health.reason == "Alarm":
            yield Finding(ETCD_ALARM, etcd, health.message, is_muted=is_cluster_down)
        elif health.status is False:
            is_explained = is_cluster_down or has_faulty_node or scan.is_worked_on(etcd.cluster_id)
            yield Finding(ETCD_UNHEALTHY, etcd, health.message, is_muted=is_explained)
        elif failure:
            yield failure.muted_if(is_cluster_down or has_faulty_node)


def check_add_ons(scan: Scan) -> Iterator[Finding]:
    for add_on, failure in scan.stuck_or_matching(AddOn, Q(phase="Degraded")):
        is_cluster_down = add_on.cluster_id in scan.unavailable_clusters
        if failure:
            yield failure.muted_if(is_cluster_down)
        elif add_on.phase == "Degraded":
            cause = add_on.condition("Ready").message
            is_node_down = any(node.phase != "Ready" for node in scan.faulty_nodes(add_on.cluster_id))
            yield Finding(ADD_ON_DEGRADED, add_on, cause, is_muted=is_cluster_down or is_node_down)


def check_snapshots(scan: Scan) -> Iterator[Finding]:
    """Reports only failed deletions. A snapshot that could not be taken shows as its cluster's failed backup."""
    for snapshot, failure in scan.stuck_or_matching(Snapshot):
        if failure and snapshot.deleted_at:
            yield failure


def check_clusters(scan: Scan) -> Iterator[Finding]:
    members = defaultdict(list)
    for node in defer_slow(Node.objects.filter(cluster__in=scan.unavailable_clusters, standing=MemberState.SERVING)):
        members[node.cluster_id].append(node)
    unhealthy = Q(pk__in=scan.unavailable_clusters) | Q(hold=STOPPED) | Q(custody=SUPERSEDED)
    for cluster, failure in scan.stuck_or_matching(Cluster, unhealthy):
        if cluster.custody == SUPERSEDED:
            yield Finding(TAKEN_OVER, cluster, cluster.condition("Managed").message)
        elif cluster.pk in scan.unavailable_clusters and cluster.phase != "Restoring":
            yield _unavailable(cluster, members[cluster.pk], is_worked_on=scan.is_worked_on(cluster.pk))
        elif cluster.hold == STOPPED:
            finding = Finding(PLAN_STOPPED, cluster, cluster.condition(UP_TO_DATE).message)
            yield finding.muted_if(_blames_faulty_part(finding, scan))
        elif failure:
            yield failure.muted_if(_blames_faulty_part(failure, scan))
        elif cluster.phase == "Restoring":
            yield Finding(UNKNOWN, cluster, "", is_muted=True)


def check_serving(scan: Scan) -> Iterator[Finding]:
    """Finds clusters whose API server answers, but which cannot run a pod or resolve a name."""
    faulty = has_condition(CONTROLLERS_READY, False) | has_condition(WORKERS_READY, False)
    faulty = has_condition("Provisioned", True) & (faulty | has_condition(DNS_READY, False))
    rows = Cluster.objects.filter(faulty | Q(pk__in=scan.unavailable_clusters), deleted_at=None, custody="").order_by()
    for cluster in defer_slow(rows, "rollout"):
        if cluster.pk in scan.unavailable_clusters:
            yield from (Finding(alert, cluster, "", is_muted=True) for alert in (CONTROLLER_DOWN, NO_WORKERS, DNS_DOWN))
            continue
        controllers, workers, dns = map(cluster.condition, (CONTROLLERS_READY, WORKERS_READY, DNS_READY))
        is_planned = bool(Rollout.of(cluster).cordoned) and cluster.condition(UP_TO_DATE).reason == "InProgress"
        is_explained = (
            is_planned or scan.is_worked_on(cluster.pk) or any(node.worker for node in scan.faulty_nodes(cluster.pk))
        )
        if controllers.status is False:
            yield Finding(CONTROLLER_DOWN, cluster, controllers.message)
        if workers.status is False and workers.reason == NO_WORKER:
            yield Finding(NO_WORKERS, cluster, workers.message, is_muted=is_explained or cluster.phase == "Updating")
        elif workers.status is False:
            yield Finding(WORKERS_DOWN, cluster, workers.message, is_muted=is_explained)
        if dns.status is False:
            yield Finding(DNS_DOWN, cluster, dns.message, is_muted=is_explained and workers.status is False)


def check_last_checks(scan: Scan) -> Iterator[Finding]:
    for cluster in defer_slow(Cluster.objects.filter(has_condition(CHECKED, False), deleted_at=None, custody="")):
        is_explained = cluster.pk in scan.unavailable_clusters or any(scan.faulty_nodes(cluster.pk))
        yield Finding(CHECK_FAILED, cluster, cluster.condition(CHECKED).message, is_muted=is_explained)


def check_cluster_plans(scan: Scan) -> Iterator[Finding]:
    """Finds changes that were saved, but do not reach the hosts until somebody approves or resumes their plan."""
    waiting = Q(conditions__contains=[{"type": UP_TO_DATE, "reason": AWAITING_APPROVAL}])
    waiting |= Q(conditions__contains=[{"type": UP_TO_DATE, "reason": PAUSED}])
    for cluster in defer_slow(Cluster.objects.filter(waiting, deleted_at=None, custody="").order_by(), "rollout"):
        up_to_date = cluster.condition(UP_TO_DATE)
        changes = "; ".join(Rollout.of(cluster).plan.changes[:3])
        alert = PLAN_PAUSED if up_to_date.reason == PAUSED else PLAN_AWAITS_APPROVAL
        yield Finding(alert, cluster, f"{up_to_date.message} {changes}")


def check_operations(scan: Scan) -> Iterator[Finding]:
    for operation in defer_slow(Operation.objects.filter(phase__in=PLAN_ALERTS, cluster__custody="").order_by()):
        yield Finding(PLAN_ALERTS[operation.phase], operation, operation.failure or f"{operation.description}.")


def check_fleet_updates(scan: Scan) -> Iterator[Finding]:
    for update in FleetUpdate.objects.for_display().filter(phase__in=PLAN_ALERTS).order_by():
        yield Finding(PLAN_ALERTS[update.phase], update, update.status_message or f"{update.description}.")


def check_etcd_space(scan: Scan) -> Iterator[Finding]:
    for etcd in defer_slow(EtcdCluster.objects.filter(has_condition(HAS_SPACE, False), cluster__custody="").order_by()):
        is_full = etcd.condition("Healthy").reason == "Alarm"
        yield Finding(ETCD_NEARLY_FULL, etcd, etcd.condition(HAS_SPACE).message, is_muted=is_full)


def check_edge_links(scan: Scan) -> Iterator[Finding]:
    for edge in defer_slow(EdgeCluster.objects.filter(phase__in=("Degraded", "Silent"), deleted_at=None), "tunnels"):
        if down := [tunnel for tunnel in edge.tunnels if tunnel["state"] == DOWN]:
            alert = replace(TUNNEL_DOWN, predicate=f"has {len(down)} tunnels down") if len(down) > 1 else TUNNEL_DOWN
            yield Finding(alert, edge, f"To {down[0]['peer']}: {down[0]['message']}")
        elif edge.phase == "Silent":
            yield Finding(MEMBER_SILENT, edge, edge.status_message)
        else:  # a stuck one is already reported as a failed step
            yield Finding(MESH_DEGRADED, edge, edge.status_message, is_muted=edge.is_stuck)


def check_stale_status(scan: Scan) -> Iterator[Finding]:
    """Finds clusters that answer, but of which the watcher has no current view."""
    for cluster in defer_slow(Cluster.objects.filter(conditions__contains=[{"reason": STALE}], deleted_at=None)):
        if causes := cluster.stale_causes:
            yield Finding(STATUS_STALE, cluster, causes[0])


def check_revocations(scan: Scan) -> Iterator[Finding]:
    failing = {row.cluster_id: row for row in Revocation.objects.exclude(failure="").order_by("-pk")}
    for cluster in defer_slow(Cluster.objects.filter(pk__in=failing, custody="")):
        oldest = failing[cluster.pk]
        cause = f"{oldest} is left from a forced deletion, and Moorage keeps trying to remove it. {oldest.failure}"
        yield Finding(NOT_REVOKED, cluster, cause)


def _blames_faulty_part(finding: Finding, scan: Scan) -> bool:
    """A cluster that fails because of one of its parts names that part in its message."""
    words = {word.rstrip(".") for word in re.findall(r"[\w.-]+", finding.cause)}
    return any(part.name in words for part in scan.faulty_parts[finding.subject.pk])


def _unavailable(cluster: Cluster, members: list[Node], *, is_worked_on: bool) -> Finding:
    ready = cluster.condition("Ready")
    finding = Finding(UNAVAILABLE, cluster, ready.message)
    if cluster.provider_name == Cluster.IMPORTED:
        if ready.reason in ("CredentialExpired", "Unauthorized", "UntrustedCertificate"):
            return Finding(replace(UNAVAILABLE, remedy="Replace the kubeconfig", page="edit"), cluster, ready.message)
        return finding
    off = [node for node in members if node.power in ("off", "missing")]
    if off and not is_worked_on and (effect := membership.stops_api(off, members)):
        node = off[0]
        state, remedy = ("is powered off", "Power it on") if node.power == "off" else ("has lost its machine", "See it")
        cause = f"Its node {node} {state}, and {effect}."
        return Finding(replace(UNAVAILABLE, remedy=remedy, page=f"nodes/{node}"), cluster, cause)
    # Without a redundant control plane, an approved plan or a change of members briefly stops the API server.
    is_restarting = cluster.condition(UP_TO_DATE).reason == "InProgress" or any(
        node.condition("Updated").reason == "InProgress" for node in members
    )
    is_redundant = sum(node.control_plane for node in members) > 1 and sum(node.etcd for node in members) > 2
    is_recent = timezone.now() - datetime.fromisoformat(ready.since) < MAX_PLANNED_OUTAGE
    if faulty := next((node for node in members if node.host_fault), None):
        alert = replace(UNAVAILABLE, remedy="See the diagnosis", page=f"nodes/{faulty}")
        finding = Finding(alert, cluster, f"On {faulty}: {faulty.host_fault} {ready.message}")
    return finding.muted_if((is_restarting or is_worked_on) and is_recent and not is_redundant)
