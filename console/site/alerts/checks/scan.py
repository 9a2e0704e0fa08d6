"""The state that the checks share during one run."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db.models import Q

from clusters.models import Cluster, ClusterPart
from console.core.models import Reconciled
from console.core.models.resource import STUCK
from console.site.alerts.findings import RETRY_DELAY, Finding
from console.site.alerts.models import AttentionItem, Severity
from console.site.queries import defer_slow, has_condition
from nodes.models import Node

STEP_FAILED = "StepFailed"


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
        failures = AttentionItem.objects.open().filter(reason=STEP_FAILED)
        self._failed_before = set(failures.values_list("subject_uid", flat=True))

    def add(self, findings: list[Finding]) -> None:
        self.findings += findings
        for finding in findings:
            if isinstance(finding.subject, ClusterPart) and not finding.is_muted:
                self.faulty_parts[finding.subject.cluster_id].append(finding.subject)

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
        return Finding(
            obj,
            STEP_FAILED,
            "cannot be deleted" if obj.deleted_at else "has a failed step",
            obj.outcome.message,
            "Retry or force" if obj.deleted_at else "Review and retry",
            severity=Severity.CRITICAL if obj.halted and isinstance(obj, Cluster | Node) else Severity.WARNING,
            delay=0 if obj.halted else RETRY_DELAY,
            is_muted=is_retrying,
        )
