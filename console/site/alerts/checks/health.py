"""What is down or stuck. An object has at most one such finding, and one that follows from another is muted."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from clusters.models import Cluster, ClusterPart
from clusters.values.built import AWAITING_APPROVAL, CONTROLLERS_READY, DNS_READY, SUPERSEDED, UP_TO_DATE, WORKERS_READY
from console.core import kinds
from console.core.models import Reconciled
from console.core.models.resource import STUCK
from console.core.values.conditions import BLOCKED
from console.site.alerts.findings import Finding
from console.site.alerts.models import AttentionItem, Severity
from console.site.alerts.notifications.models import DELIVERED, NotificationChannel
from console.site.summaries import briefly
from nodes.drivers.base import TOO_FEW
from nodes.engine.upgrade.record import PAUSED, STOPPED, Rollout
from nodes.inventory.models import Host
from nodes.inventory.models.base import DOWN
from nodes.models import AddOn, CloudCredential, EtcdCluster, Node, NodePool, NodeTemplate, Snapshot, outage
from nodes.status.serving import NO_WORKER
from nodes.values.standing import Standing
from tenancy.models import Project

STEP_FAILED = "StepFailed"
# Patience, in seconds. A restart takes a moment, and a step that is retried may well go right.
RESTART, RETRIES, JOINING = 5, 30, 600
# Kubernetes takes up to 50 s to report a silent node, and what follows from that must not be raised first.
CONSEQUENCE = 90
#: For how long a restart that was planned may explain an outage.
PLANNED_OUTAGE = timedelta(minutes=5)
LACKS_HOSTS = Q(conditions__contains=[{"reason": TOO_FEW}], deleted_at=None)
PRESSURES = {
    "MemoryPressure": "is short of memory",
    "DiskPressure": "is short of disk space",
    "PIDPressure": "is short of process IDs",
    "NetworkUnavailable": "has no network",
}


def reports(type: str, status: bool) -> Q:
    return Q(conditions__contains=[{"type": type, "status": str(status)}])


class Survey:
    """One look at everything, from causes to their consequences, in a fixed number of queries."""

    def __init__(self) -> None:
        failures = AttentionItem.objects.open().filter(reason=STEP_FAILED)
        self.failed_before = set(failures.values_list("subject_uid", flat=True))
        is_down = reports("Provisioned", True) & reports("Ready", False) & Q(deleted_at=None)
        #: The clusters whose parts cannot be judged.
        self.dark = set(Cluster.objects.filter(is_down | Q(phase="Restoring")).values_list("pk", flat=True))
        self.of_parts: dict[UUID | None, list[Finding]] = defaultdict(list)
        self.refused_templates: set[UUID] = set()

    def findings(self) -> Iterator[Finding]:
        rules: dict[type[Reconciled], Callable[[], Iterator[Finding]]] = {
            CloudCredential: self._credentials,
            NodeTemplate: self._templates,
            Node: self._nodes,
            Host: self._hosts,
            NodePool: self._pools,
            EtcdCluster: self._etcd,
            AddOn: self._add_ons,
            Snapshot: self._snapshots,
            Project: self._projects,
            NotificationChannel: self._channels,
        }
        for kind in kinds.by_plural().values():
            if issubclass(kind.model, Reconciled) and kind.model is not Cluster:
                rules.setdefault(kind.model, partial(self._others, kind.model))
        for rule in rules.values():
            for found in rule():
                if isinstance(found.subject, ClusterPart):
                    self.of_parts[found.subject.cluster_id].append(found)
                yield found
        yield from self._clusters()
        yield from self._serving()
        yield from self._plans()

    def _read(self, model: Any, also: Q | None = None) -> Iterator[tuple[Any, Finding | None]]:
        """The objects that are stuck or that match, each with the finding about its last run, if there is one."""
        stuck = STUCK | Q(pk__in=self.failed_before)
        for obj in briefly(model.objects.filter(stuck | (also or Q())).order_by()):
            yield obj, self._step(obj)

    def _step(self, obj: Reconciled) -> Finding | None:
        # Pressing Retry mends nothing yet.
        is_on_trial = obj.pk in self.failed_before and obj.outcome.reason in ("Queued", "InProgress")
        if not (obj.is_stuck or is_on_trial):
            return None
        return Finding(
            obj,
            STEP_FAILED,
            "cannot be deleted" if obj.deleted_at else "has a failed step",
            obj.outcome.message,
            "Retry or force" if obj.deleted_at else "Review and retry",
            severity=Severity.CRITICAL if obj.halted and isinstance(obj, Cluster | Node) else Severity.WARNING,
            patience=0 if obj.halted else RETRIES,
            is_muted=is_on_trial,
        )

    def _credentials(self) -> Iterator[Finding]:
        refused = []
        for credential, step in self._read(CloudCredential, reports("Ready", False)):
            if (ready := credential.condition("Ready")).status is False:
                refused.append(credential.pk)
                yield Finding(
                    credential,
                    "CredentialFailing",
                    "does not work",
                    ready.message,
                    "Replace it",
                    "edit",
                    patience=RESTART,
                )
            elif step:
                yield step
        self.refused_templates = set(NodeTemplate.objects.filter(credential__in=refused).values_list("pk", flat=True))

    def _templates(self) -> Iterator[Finding]:
        """One that no pool uses harms nothing, as the first template on a machine that cannot run local hosts."""
        in_use = Q(Exists(NodePool.objects.filter(template=OuterRef("pk"))))
        for template in briefly(NodeTemplate.objects.filter(reports("Ready", False) & in_use)):
            cause = template.condition("Ready").message
            found = Finding(
                template, "TemplateFailing", "cannot make machines", cause, "Edit it", "edit", patience=RESTART
            )
            yield found.muted(template.pk in self.refused_templates)
            self.refused_templates.add(template.pk)

    def _nodes(self) -> Iterator[Finding]:
        unwell = Q(phase__in=("NotReady", "PoweredOff", "Starting", "Unknown", "Joining")) | reports("Updated", False)
        unwell |= Q(*(reports(type, True) for type in PRESSURES), _connector=Q.OR)
        unwell |= Q(phase="Cordoned", conditions__contains=[{"type": "Drained", "reason": "Timeout"}])
        for node, step in self._read(Node, unwell | (LACKS_HOSTS & Q(pool=None))):
            step = step and step.muted(node.template_id in self.refused_templates)
            if found := _node_down(node) or step or _node_ailing(node):
                yield found.muted(node.cluster_id in self.dark)

    def _troubled_nodes(self, cluster_uid: UUID | None) -> list[Node]:
        return [
            each.subject for each in self.of_parts[cluster_uid] if isinstance(each.subject, Node) and not each.is_muted
        ]

    def _hosts(self) -> Iterator[Finding]:
        """A free one that is down harms nothing. One that is lent may be silent while its kubelet is not."""
        troubled = {each.subject.pk for found in self.of_parts.values() for each in found if not each.is_muted}
        for host, step in self._read(Host, Q(phase=DOWN, claim__isnull=False)):
            if host.phase == DOWN and host.claim:
                predicate = "cannot be wiped" if host.is_abandoned else "is down while in use"
                down = Finding(host, "HostDown", predicate, host.note, "Check the host", patience=CONSEQUENCE)
                yield down.muted(host.node_id in troubled)
            elif step:
                yield step

    def _pools(self) -> Iterator[Finding]:
        for pool, step in self._read(NodePool, LACKS_HOSTS):
            if step:
                has_culprit = any(node.pool_id == pool.pk for node in self._troubled_nodes(pool.cluster_id))
                yield step.muted(
                    has_culprit or pool.cluster_id in self.dark or pool.template_id in self.refused_templates
                )
            elif pool.condition("Updated").reason == TOO_FEW:
                yield _too_few(pool, "Updated").muted(pool.template_id in self.refused_templates)

    def _clusters(self) -> Iterator[Finding]:
        members = defaultdict(list)
        for node in briefly(Node.objects.filter(cluster__in=self.dark, standing=Standing.SERVING)):
            members[node.cluster_id].append(node)
        for cluster, step in self._read(Cluster, Q(pk__in=self.dark) | Q(hold=STOPPED) | Q(custody=SUPERSEDED)):
            if cluster.custody == SUPERSEDED:
                cause = cluster.condition("Managed").message
                yield Finding(cluster, "Superseded", "is managed by another console", cause, "Reclaim or forget it")
            elif cluster.pk in self.dark and cluster.phase != "Restoring":
                yield _unavailable(cluster, members[cluster.pk])
            elif cluster.hold == STOPPED:
                cause = cluster.condition(UP_TO_DATE).message
                stopped = Finding(cluster, "PlanStopped", "has a plan that stopped", cause, "Review the plan")
                yield stopped.muted(stopped.names_one_of(self.of_parts[cluster.pk]))
            elif step:
                yield step.muted(step.names_one_of(self.of_parts[cluster.pk]))
            elif cluster.phase == "Restoring":
                yield Finding.undecided(cluster)

    def _serving(self) -> Iterator[Finding]:
        """Clusters whose API answers, and which cannot run a pod or resolve a name."""
        faults = (reports(type, False) for type in (CONTROLLERS_READY, WORKERS_READY, DNS_READY))
        unwell = reports("Provisioned", True) & Q(*faults, _connector=Q.OR)
        rows = Cluster.objects.filter(unwell | Q(pk__in=self.dark), deleted_at=None, custody="").order_by()
        for cluster in briefly(rows, "rollout"):
            if cluster.pk in self.dark:
                yield from (Finding.undecided(cluster, aspect) for aspect in ("controllers", "workers", "dns"))
                continue
            workers, dns = cluster.condition(WORKERS_READY), cluster.condition(DNS_READY)
            is_planned = bool(Rollout.of(cluster).cordoned) and cluster.condition(UP_TO_DATE).reason == "InProgress"
            is_explained = is_planned or any(node.worker for node in self._troubled_nodes(cluster.pk))
            if (controllers := cluster.condition(CONTROLLERS_READY)).status is False:
                yield Finding(
                    cluster,
                    "ControllerDown",
                    "has a controller that is not running",
                    controllers.message,
                    "Check its nodes",
                    "nodes",
                    Severity.CRITICAL,
                    aspect="controllers",
                    patience=CONSEQUENCE,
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
                    patience=RETRIES,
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
                    patience=RETRIES,
                    is_muted=is_explained and workers.status is False,
                )

    def _plans(self) -> Iterator[Finding]:
        """What was saved, and does not reach the hosts until somebody acts."""
        waits = (Q(conditions__contains=[{"type": UP_TO_DATE, "reason": each}]) for each in (AWAITING_APPROVAL, PAUSED))
        rows = Cluster.objects.filter(Q(*waits, _connector=Q.OR), deleted_at=None, custody="").order_by()
        for cluster in briefly(rows, "rollout"):
            standing = cluster.condition(UP_TO_DATE)
            cause = f"{standing.message} {'; '.join(Rollout.of(cluster).plan.changes[:3])}"
            reason, predicate = "PlanAwaitsApproval", "has a plan that awaits approval"
            if standing.reason == PAUSED:
                reason, predicate = "PlanPaused", "has a paused plan"
            yield Finding(cluster, reason, predicate, cause, "Review the plan", aspect="plan", patience=RETRIES)
        outdated = Q(conditions__contains=[{"type": UP_TO_DATE, "reason": "AwaitingConsent"}])
        for pool in briefly(NodePool.objects.filter(outdated, deleted_at=None, cluster__custody="").order_by()):
            cause, predicate = pool.condition(UP_TO_DATE).message, "has a plan that awaits approval"
            yield Finding(
                pool, "PlanAwaitsApproval", predicate, cause, "Review the plan", aspect="plan", patience=RETRIES
            )

    def _etcd(self) -> Iterator[Finding]:
        for etcd, step in self._read(EtcdCluster, Q(phase__in=("Unavailable", "Degraded"))):
            fault = etcd.condition("Ready" if etcd.phase == "Unavailable" else "Healthy")
            has_culprit = any(node.etcd for node in self._troubled_nodes(etcd.cluster_id))
            if fault.status is False:
                is_alarm = fault.reason == "Alarm"
                yield Finding(
                    etcd,
                    "EtcdUnhealthy",
                    "is unhealthy",
                    fault.message,
                    "Check its members",
                    severity=Severity.CRITICAL,
                    patience=0 if is_alarm else CONSEQUENCE,
                    is_muted=etcd.cluster_id in self.dark or (has_culprit and not is_alarm),
                )
            elif step:
                yield step.muted(etcd.cluster_id in self.dark or has_culprit)

    def _add_ons(self) -> Iterator[Finding]:
        for add_on, step in self._read(AddOn, Q(phase="Degraded")):
            if step:
                yield step.muted(add_on.cluster_id in self.dark)
            elif add_on.phase == "Degraded":
                cause = add_on.condition("Ready").message
                found = Finding(add_on, "AddOnDegraded", "is degraded", cause, "Check its pods", patience=CONSEQUENCE)
                is_node_down = any(node.phase != "Ready" for node in self._troubled_nodes(add_on.cluster_id))
                yield found.muted(add_on.cluster_id in self.dark or is_node_down)

    def _snapshots(self) -> Iterator[Finding]:
        """One that could not be taken is its cluster's failed backup."""
        return (step for snapshot, step in self._read(Snapshot) if step and snapshot.deleted_at)

    def _projects(self) -> Iterator[Finding]:
        """A blocked one waits on a part, which has a finding of its own."""
        return (step.muted(project.outcome.reason == BLOCKED) for project, step in self._read(Project) if step)

    def _others(self, model: type[Reconciled]) -> Iterator[Finding]:
        return (step.muted(getattr(obj, "cluster_id", None) in self.dark) for obj, step in self._read(model) if step)

    def _channels(self) -> Iterator[Finding]:
        for channel in briefly(NotificationChannel.objects.filter(reports(DELIVERED, False), enabled=True)):
            cause = channel.condition(DELIVERED).message
            yield Finding(channel, "DeliveryFailing", "cannot deliver", cause, "Check and test it", patience=RETRIES)


def _unavailable(cluster: Cluster, members: list[Node]) -> Finding:
    ready = cluster.condition("Ready")
    found = Finding(
        cluster,
        "ClusterUnavailable",
        "is unavailable",
        ready.message,
        "Check the cluster",
        severity=Severity.CRITICAL,
        patience=2 * RESTART,
    )
    if cluster.provider_name == Cluster.IMPORTED:
        needs_key = ready.reason in ("CredentialExpired", "Unauthorized", "UntrustedCertificate")
        return replace(found, remedy="Replace the kubeconfig", remedy_page="edit") if needs_key else found
    off = [node for node in members if node.power in ("off", "missing")]
    if off and (cause := outage.stops_api(off, members)):
        node = off[0]
        state, remedy = ("is powered off", "Power it on") if node.power == "off" else ("has lost its machine", "See it")
        return replace(
            found, cause=f"Its node {node} {state}, and {cause}.", remedy=remedy, remedy_page=f"nodes/{node}"
        )
    # An approved plan, or a change of members, restarts what nothing can stand in for.
    is_restarting = cluster.condition(UP_TO_DATE).reason == "InProgress" or any(
        node.condition("Updated").reason == "InProgress" for node in members
    )
    has_spare = sum(node.control_plane for node in members) > 1 and sum(node.etcd for node in members) > 2
    is_recent = timezone.now() - datetime.fromisoformat(ready.since) < PLANNED_OUTAGE
    return found.muted(is_restarting and is_recent and not has_spare)


def _node_down(node: Node) -> Finding | None:
    if node.phase in ("Starting", "Unknown"):
        return Finding.undecided(node)
    if node.phase == "PoweredOff":
        return Finding(
            node, "NodePoweredOff", "is powered off", "The machine has no power.", "Power it on", patience=RESTART
        )
    if node.phase != "NotReady":
        return None
    ready = node.condition("Ready")
    cause = node.note if node.power == "missing" else ready.message or ready.reason or "Its kubelet gives no reason."
    return Finding(
        node, "NodeNotReady", "is not ready", cause, "Check the node", severity=Severity.CRITICAL, patience=RESTART
    )


def _too_few(obj: Node | NodePool, condition: str) -> Finding:
    cause = obj.condition(condition).message
    return Finding(obj, TOO_FEW, "has too few hosts", cause, "See what it needs", patience=RETRIES)


def _node_ailing(node: Node) -> Finding | None:
    if node.condition("Initialized").reason == TOO_FEW:
        return _too_few(node, "Initialized")
    if (updated := node.condition("Updated")).status is False:
        return Finding(
            node, "NodeNotUpdated", "could not be updated", updated.message, "Check the node", patience=RETRIES
        )
    if node.phase == "Joining":
        return Finding(node, "NodeNotJoining", "has not joined", node.note, "Check the node", patience=JOINING)
    for type, predicate in PRESSURES.items():
        if (pressure := node.condition(type)).status:
            return Finding(node, type, predicate, pressure.message or type, "Check the node", patience=RETRIES)
    if node.phase == "Cordoned" and (drained := node.condition("Drained")).reason == "Timeout":
        return Finding(node, "DrainTimedOut", "could not be drained", drained.message, "See what holds it")
    return None
