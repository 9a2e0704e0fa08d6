"""One run of the cluster check, with its findings."""

from datetime import timedelta
from enum import StrEnum
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from clusters.models import Cluster, ClusterPart
from console.core.models import Change, ResourceQuerySet
from console.core.resource import writes
from console.core.values.problems import Conflict

#: The condition of a cluster that says how its last check ended.
CHECKED = "Checked"


class Result(StrEnum):
    PASSED = "Passed"
    FAILED = "Failed"
    #: The cluster does not have this part, which is no fault.
    NOT_AVAILABLE = "NotAvailable"
    #: An earlier failure would only show again.
    SKIPPED = "Skipped"


class ClusterCheck(ClusterPart):
    plural = "checks"
    spec_fields = ()

    #: "build", "plan", "restore", "patch" or "rotation", or empty if somebody asked for it.
    follows = models.CharField(max_length=16, default="", editable=False)
    #: Each has a name, a result and a message.
    findings = models.JSONField(default=list, editable=False)
    #: Set while the cluster may hold some of its objects.
    has_objects = models.BooleanField(default=False, editable=False)
    finished_at = models.DateTimeField("finished", null=True, editable=False)

    class Meta(ClusterPart.Meta):
        verbose_name = "check"
        ordering = ["-created_at"]

    @classmethod
    def start_after(cls, cluster: Cluster, occasion: str) -> None:
        is_queued = cls.objects.filter(cluster=cluster, finished_at=None, has_objects=False, deleted_at=None).exists()
        if settings.MOORAGE.auto_check and not is_queued:
            writes.save(None, cls(cluster=cluster, tenant=cluster.tenant, follows=occasion))

    def fill_defaults(self, change: Change) -> None:
        moment = timezone.now()
        while not self.name:
            name = f"{self.follows or 'manual'}-{moment:%Y%m%d-%H%M%S}"
            self.name = "" if ClusterCheck.objects.filter(cluster=self.cluster_id, name=name).exists() else name
            moment += timedelta(seconds=1)

    def admit(self, change: Change) -> None:
        if change.old:
            return
        if not self.cluster.uses_engine:
            change.refuse("cluster", "Moorage checks only clusters that it builds.")
        elif change.actor and (other := self.unfinished_others.first()):
            raise Conflict(f"The check {other} has not finished.")

    def compute_phase(self) -> str:
        if self.finished_at:
            return "Failed" if self.failures else "Passed"
        return "Running" if self.has_objects else "Waiting"

    @property
    def unfinished_others(self) -> "ResourceQuerySet[ClusterCheck]":
        unfinished = ClusterCheck.objects.filter(cluster=self.cluster_id, finished_at=None, deleted_at=None)
        return unfinished.exclude(pk=self.pk)

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [finding for finding in self.findings if finding["result"] == Result.FAILED]

    @property
    def summary(self) -> str:
        if self.failures:
            return "{name}: {message}".format_map(self.failures[0])
        passed = sum(finding["result"] == Result.PASSED for finding in self.findings)
        absent = [finding["name"] for finding in self.findings if finding["result"] == Result.NOT_AVAILABLE]
        return f"{passed} passed." + (f" Not available: {', '.join(absent)}." if absent else "")

    @property
    def status_message(self) -> str:
        return self.summary if self.finished_at and not self.deleted_at else super().status_message
