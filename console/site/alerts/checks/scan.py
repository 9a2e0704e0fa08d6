"""The state that the checks share during one run, and the findings for failed reconciles."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db.models import Q

from clusters.models import Cluster, ClusterPart
from console.core import kinds
from console.core.models import Reconciled
from console.core.models.resource import STUCK
from console.site.alerts.findings import RETRY_DELAY, Alert, Finding
from console.site.alerts.models import AttentionItem, Severity
from console.site.alerts.notifications.models import NotificationChannel
from console.site.queries import defer_slow, has_condition
from nodes.inventory.models import Host
from nodes.models import AddOn, CloudCredential, EtcdCluster, Node, NodePool, NodeTemplate, Operation, Snapshot
from tenancy.models import Project

#: The kinds that have a check of their own for the aspect "health".
CHECKED_KINDS = {Cluster, EtcdCluster, AddOn, Snapshot, Project, NotificationChannel}
CHECKED_KINDS |= {CloudCredential, NodeTemplate, Node, Host, NodePool}

STEP_FAILED = Alert("StepFailed", "has a failed step", "Review and retry", delay=RETRY_DELAY)
DELETION_FAILED = replace(STEP_FAILED, predicate="cannot be deleted", remedy="Retry or force")


class Scan:
    """One run of all checks. It tells a check what earlier ones found, so that it can mute consequences."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []
        is_down = has_condition("Provisioned", True) & has_condition("Ready", False) & Q(deleted_at=None)
        #: The uids of clusters that are down or being restored. The state of their parts is unknown.
        self.unavailable_clusters = set(
            Cluster.objects.filter(is_down | Q(phase="Restoring")).values_list("pk", flat=True)
        )
        #: The uids of node templates that cannot make machines. The credential and template checks fill it.
        self.broken_templates: set[UUID] = set()
        #: The objects that have an unmuted finding so far and are part of a cluster, by the cluster's uid.
        self.faulty_parts: dict[UUID | None, list[ClusterPart]] = defaultdict(list)
        #: The cluster's uid and the name of each node that an operation is patching or rebooting.
        self.nodes_at_work = set(Operation.objects.filter(has_turn=True).values_list("cluster", "at_work"))
        failures = AttentionItem.objects.open().filter(reason=STEP_FAILED.reason)

        self._failed_before = set(failures.values_list("subject_uid", flat=True))

    def add(self, findings: list[Finding]) -> None:
        self.findings += findings
        for finding in findings:
            if isinstance(finding.subject, ClusterPart) and not finding.is_muted:
                self.faulty_parts[finding.subject.cluster_id].append(finding.subject)

    def is_worked_on(self, cluster_uid: UUID | None) -> bool:
        return any(uid == cluster_uid for uid, _ in self.nodes_at_work)

    def faulty_nodes(self, cluster_uid: UUID | None) -> list[Node]:
        return [part for part in self.faulty_parts[cluster_uid] if isinstance(part, Node)]

    def stuck_or_matching(self, model: Any, query: Q | None = None) -> Iterator[tuple[Any, Finding | None]]:
        """Yields the objects that are stuck or match `query`, each with the finding for its failed step, if any."""
        is_stuck = STUCK | Q(pk__in=self._failed_before)
        for obj in defer_slow(model.objects.filter(is_stuck | (query or Q())).order_by()):
            yield obj, self._failed_step(obj)

    def _failed_step(self, obj: Reconciled) -> Finding | None:
        # Pressing Retry fixes nothing yet, so the item stays open until the step has worked.
        is_retrying = obj.pk in self._failed_before and obj.outcome.reason in ("Queued", "InProgress")
        if not (obj.is_stuck or is_retrying):
            return None
        alert = DELETION_FAILED if obj.deleted_at else STEP_FAILED
        if obj.halted:
            severity = Severity.CRITICAL if isinstance(obj, Cluster | Node) else Severity.WARNING
            alert = replace(alert, severity=severity, delay=0)
        return Finding(alert, obj, obj.outcome.message, is_muted=is_retrying)


def check_other_kinds(scan: Scan) -> Iterator[Finding]:
    for kind in kinds.by_plural().values():
        if issubclass(kind.model, Reconciled) and kind.model not in CHECKED_KINDS:
            for obj, failure in scan.stuck_or_matching(kind.model):
                if failure:
                    yield failure.muted_if(getattr(obj, "cluster_id", None) in scan.unavailable_clusters)
