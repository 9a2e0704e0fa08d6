"""Checks of clusters, their etcd and add-ons, and the links between edge clusters."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from clusters.edge.models import EdgeCluster
from clusters.edge.models.clusters import DOWN
from clusters.models import Cluster
from clusters.models.clusters import STALE
from clusters.values.built import AWAITING_APPROVAL, CONTROLLERS_READY, DNS_READY, SUPERSEDED, UP_TO_DATE, WORKERS_READY
from console.site.alerts.findings import CONSEQUENCE_DELAY, RESTART_DELAY, RETRY_DELAY, Finding
from console.site.alerts.models import Severity
from console.site.queries import defer_slow, has_condition
from nodes.engine.upgrade.record import PAUSED, STOPPED, Rollout
from nodes.models import AddOn, EtcdCluster, Node, NodePool, outage
from nodes.status.serving import NO_WORKER
from nodes.values.standing import Standing

from .scan import Scan

#: For how long a planned restart excuses an outage.
MAX_PLANNED_OUTAGE = timedelta(minutes=5)


def check_etcd(scan: Scan) -> Iterator[Finding]:
    for etcd, failure in scan.stuck_or_matching(EtcdCluster, Q(phase__in=("Unavailable", "Degraded"))):
        health = etcd.condition("Ready" if etcd.phase == "Unavailable" else "Healthy")
        is_cluster_down = etcd.cluster_id in scan.unavailable_clusters
        has_faulty_node = any(node.etcd for node in scan.faulty_nodes(etcd.cluster_id))
        if health.status is False:
            is_alarm = health.reason == "Alarm"
            yield Finding(
                etcd,
                "EtcdUnhealthy",
                "is unhealthy",
                health.message,
                "Check its members",
                severity=Severity.CRITICAL,
                delay=0 if is_alarm else CONSEQUENCE_DELAY,
                is_muted=is_cluster_down or (has_faulty_node and not is_alarm),
            )
        elif failure:
            yield failure.muted_if(is_cluster_down or has_faulty_node)


def check_add_ons(scan: Scan) -> Iterator[Finding]:
    for add_on, failure in scan.stuck_or_matching(AddOn, Q(phase="Degraded")):
        is_cluster_down = add_on.cluster_id in scan.unavailable_clusters
        if failure:
            yield failure.muted_if(is_cluster_down)
        elif add_on.phase == "Degraded":
            cause = add_on.condition("Ready").message
            finding = Finding(add_on, "AddOnDegraded", "is degraded", cause, "Check its pods", delay=CONSEQUENCE_DELAY)
            is_node_down = any(node.phase != "Ready" for node in scan.faulty_nodes(add_on.cluster_id))
            yield finding.muted_if(is_cluster_down or is_node_down)


def check_clusters(scan: Scan) -> Iterator[Finding]:
    members = defaultdict(list)
    for node in defer_slow(Node.objects.filter(cluster__in=scan.unavailable_clusters, standing=Standing.SERVING)):
        members[node.cluster_id].append(node)
    unhealthy = Q(pk__in=scan.unavailable_clusters) | Q(hold=STOPPED) | Q(custody=SUPERSEDED)
    for cluster, failure in scan.stuck_or_matching(Cluster, unhealthy):
        if cluster.custody == SUPERSEDED:
            cause = cluster.condition("Managed").message
            yield Finding(cluster, "Superseded", "is managed by another console", cause, "Reclaim or forget it")
        elif cluster.pk in scan.unavailable_clusters and cluster.phase != "Restoring":
            yield _unavailable(cluster, members[cluster.pk])
        elif cluster.hold == STOPPED:
            cause = cluster.condition(UP_TO_DATE).message
            finding = Finding(cluster, "PlanStopped", "has a plan that stopped", cause, "Review the plan")
            yield finding.muted_if(_blames_faulty_part(finding, scan))
        elif failure:
            yield failure.muted_if(_blames_faulty_part(failure, scan))
        elif cluster.phase == "Restoring":
            yield Finding.unknown(cluster)


def check_serving(scan: Scan) -> Iterator[Finding]:
    """Finds clusters whose API server answers, but which cannot run a pod or resolve a name."""
    faulty = has_condition(CONTROLLERS_READY, False) | has_condition(WORKERS_READY, False)
    faulty = has_condition("Provisioned", True) & (faulty | has_condition(DNS_READY, False))
    rows = Cluster.objects.filter(faulty | Q(pk__in=scan.unavailable_clusters), deleted_at=None, custody="").order_by()
    for cluster in defer_slow(rows, "rollout"):
        if cluster.pk in scan.unavailable_clusters:
            yield from (Finding.unknown(cluster, aspect) for aspect in ("controllers", "workers", "dns"))
            continue
        controllers, workers, dns = map(cluster.condition, (CONTROLLERS_READY, WORKERS_READY, DNS_READY))
        is_planned = bool(Rollout.of(cluster).cordoned) and cluster.condition(UP_TO_DATE).reason == "InProgress"
        is_explained = is_planned or any(node.worker for node in scan.faulty_nodes(cluster.pk))
        if controllers.status is False:
            yield Finding(
                cluster,
                "ControllerDown",
                "has a controller that is not running",
                controllers.message,
                "Check its nodes",
                "nodes",
                Severity.CRITICAL,
                aspect="controllers",
                delay=CONSEQUENCE_DELAY,
            )
        if workers.status is False:
            has_none = workers.reason == NO_WORKER
            yield Finding(
                cluster,
                "NoWorker",
                "has no worker" if has_none else "has no worker that takes pods",
                workers.message,
                "Add a worker" if has_none else "Check its nodes",
                "nodepools" if has_none else "nodes",
                aspect="workers",
                delay=RETRY_DELAY,
                is_muted=is_explained or (has_none and cluster.phase == "Updating"),
            )
        if dns.status is False:
            yield Finding(
                cluster,
                "DNSUnavailable",
                "has no working DNS",
                dns.message,
                "Check its pods",
                severity=Severity.CRITICAL,
                aspect="dns",
                delay=RETRY_DELAY,
                is_muted=is_explained and workers.status is False,
            )


def check_cluster_plans(scan: Scan) -> Iterator[Finding]:
    """Finds changes that were saved, but do not reach the hosts until somebody approves or resumes their plan."""
    waiting = Q(conditions__contains=[{"type": UP_TO_DATE, "reason": AWAITING_APPROVAL}])
    waiting |= Q(conditions__contains=[{"type": UP_TO_DATE, "reason": PAUSED}])
    for cluster in defer_slow(Cluster.objects.filter(waiting, deleted_at=None, custody="").order_by(), "rollout"):
        up_to_date = cluster.condition(UP_TO_DATE)
        changes = "; ".join(Rollout.of(cluster).plan.changes[:3])
        finding = plan_awaits_approval(cluster, f"{up_to_date.message} {changes}")
        if up_to_date.reason == PAUSED:
            finding = replace(finding, reason="PlanPaused", predicate="has a paused plan")
        yield finding


def plan_awaits_approval(obj: Cluster | NodePool, cause: str) -> Finding:
    predicate = "has a plan that awaits approval"
    return Finding(obj, "PlanAwaitsApproval", predicate, cause, "Review the plan", aspect="plan", delay=RETRY_DELAY)


def check_edge_links(scan: Scan) -> Iterator[Finding]:
    for edge in defer_slow(EdgeCluster.objects.filter(phase__in=("Degraded", "Silent"), deleted_at=None), "tunnels"):
        if down := [tunnel for tunnel in edge.tunnels if tunnel["state"] == DOWN]:
            predicate = f"has {len(down)} tunnels down" if len(down) > 1 else "has a tunnel down"
            cause = f"To {down[0]['peer']}: {down[0]['message']}"
            yield Finding(edge, "TunnelDown", predicate, cause, "See its tunnels", aspect="links")
        elif edge.phase == "Silent":
            yield Finding(edge, "MemberSilent", "is silent", edge.note, "Check its member", aspect="links")
        else:
            finding = Finding(
                edge, "MeshDegraded", "is degraded", edge.note, "Review it", aspect="links", delay=RETRY_DELAY
            )
            yield finding.muted_if(edge.is_stuck)  # that is already reported as a failed step


def check_stale_status(scan: Scan) -> Iterator[Finding]:
    """Finds clusters that answer, but of which the watcher has no current view."""
    for cluster in defer_slow(Cluster.objects.filter(conditions__contains=[{"reason": STALE}], deleted_at=None)):
        if causes := cluster.stale_causes:
            predicate = "has a stale status"
            yield Finding(
                cluster, "StatusStale", predicate, causes[0], "See the cause", aspect="watching", delay=RETRY_DELAY
            )


def _blames_faulty_part(finding: Finding, scan: Scan) -> bool:
    """A cluster that fails because of one of its parts names that part in its message."""
    words = {word.rstrip(".") for word in re.findall(r"[\w.-]+", finding.cause)}
    return any(part.name in words for part in scan.faulty_parts[finding.subject.pk])


def _unavailable(cluster: Cluster, members: list[Node]) -> Finding:
    ready = cluster.condition("Ready")
    finding = Finding(
        cluster,
        "ClusterUnavailable",
        "is unavailable",
        ready.message,
        "Check the cluster",
        severity=Severity.CRITICAL,
        delay=2 * RESTART_DELAY,
    )
    if cluster.provider_name == Cluster.IMPORTED:
        if ready.reason in ("CredentialExpired", "Unauthorized", "UntrustedCertificate"):
            return replace(finding, remedy="Replace the kubeconfig", remedy_page="edit")
        return finding
    off = [node for node in members if node.power in ("off", "missing")]
    if off and (effect := outage.stops_api(off, members)):
        node = off[0]
        state, remedy = ("is powered off", "Power it on") if node.power == "off" else ("has lost its machine", "See it")
        cause = f"Its node {node} {state}, and {effect}."
        return replace(finding, cause=cause, remedy=remedy, remedy_page=f"nodes/{node}")
    # Without a redundant control plane, an approved plan or a change of members briefly stops the API server.
    is_restarting = cluster.condition(UP_TO_DATE).reason == "InProgress" or any(
        node.condition("Updated").reason == "InProgress" for node in members
    )
    is_redundant = sum(node.control_plane for node in members) > 1 and sum(node.etcd for node in members) > 2
    is_recent = timezone.now() - datetime.fromisoformat(ready.since) < MAX_PLANNED_OUTAGE
    return finding.muted_if(is_restarting and is_recent and not is_redundant)
