"""A copy of a cluster's etcd."""

from typing import Self

from django.db import models
from django.utils import timezone

from clusters.models import Cluster, ClusterPart
from console.core.models import Change, User
from console.core.values.conditions import Condition, merge
from console.core.values.problems import Conflict


class Snapshot(ClusterPart):
    plural = "snapshots"
    spec_fields = ("description",)
    display_deferred = Cluster.slow_columns("cluster")

    description = models.CharField(max_length=500, blank=True)
    #: Retention removes only scheduled snapshots.
    scheduled = models.BooleanField(default=False, editable=False)

    taken_at = models.DateTimeField("taken", null=True, editable=False)
    #: "disk", or a bucket and prefix as an s3:// URL.
    location = models.TextField(default="", editable=False)
    #: The name of the cluster's encryption key that its file's key derives from.
    key_name = models.CharField(max_length=16, default="key1", editable=False)
    size = models.PositiveBigIntegerField(default=0, editable=False)
    kubernetes_version = models.CharField("Kubernetes version", max_length=32, default="", editable=False)
    #: By name, the uid of each node that the cluster had when the snapshot was taken.
    node_uids = models.JSONField(default=dict, editable=False)
    #: The number of objects of each resource, counted during verification.
    counts = models.JSONField(default=dict, editable=False)

    class Meta(ClusterPart.Meta):
        ordering = ["-created_at"]

    @classmethod
    def automatic(cls, cluster: Cluster, prefix: str, *, scheduled: bool = False) -> Self:
        return cls(cluster=cluster, tenant=cluster.tenant, name=cls.name_now(prefix), scheduled=scheduled)

    @staticmethod
    def name_now(prefix: str) -> str:
        return f"{prefix.replace('.', '-')}-{timezone.now():%Y%m%d-%H%M%S}"

    def fill_defaults(self, change: Change) -> None:
        if not change.old:
            self.name = self.name or self.name_now("manual")
            self.conditions = merge([], [Condition(type, None, "Pending") for type in ("Saved", "Verified")])

    def admit(self, change: Change) -> None:
        if not change.old and not self.cluster.uses_engine:
            change.refuse("cluster", "Moorage backs up only clusters that it builds.")

    def admit_deletion(self, actor: User | None) -> None:
        if self.is_being_restored:
            raise Conflict("The cluster is being restored from this snapshot.")

    def compute_phase(self) -> str:
        if not self.condition("Saved").status:
            return "Waiting" if self.outcome.reason == "Waiting" else "Saving"
        return "Ready" if self.condition("Verified").status else "Verifying"

    def fields_reset_by_retry(self) -> dict[str, object]:
        return {"counts": {}}  # so that it is verified again

    @property
    def file_name(self) -> str:
        return f"{self.cluster_id}/{self.uid}.snapshot"

    @property
    def object_count(self) -> int:
        return sum(self.counts.values())

    @property
    def largest_counts(self) -> list[tuple[str, int]]:
        return sorted(self.counts.items(), key=lambda item: (-item[1], item[0]))[:15]

    @property
    def is_being_restored(self) -> bool:
        restore = self.cluster.restore or {}
        return str(self.uid) in (restore.get("snapshot"), restore.get("interrupted", {}).get("snapshot"))
