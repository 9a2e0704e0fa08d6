"""What Moorage knows of a node's host. It is apart from the node, whose row every open page would hear of."""

from collections.abc import Iterable

from django.db import models, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from console.core.resource.queue import wake_all
from nodes.values.health import history
from nodes.values.health.diagnosis import Finding
from nodes.values.health.manifest import Manifest
from nodes.values.health.system import System

from .nodes import Node


class HostHealth(models.Model):
    node = models.OneToOneField(Node, primary_key=True, on_delete=models.CASCADE, related_name="health")

    #: The `Manifest` of the engine's units, with a digest of what it was made from, and that of the IPsec units.
    manifest = models.JSONField(default=dict)
    manifest_digest = models.CharField(max_length=64, default="")
    link_manifest = models.JSONField(default=dict)

    # The last examination.
    due_at = models.DateTimeField(default=timezone.now)
    examined_at = models.DateTimeField(null=True)
    findings = models.JSONField(default=list)
    is_paused = models.BooleanField(default=False)
    #: The ports of etcd and of the API server that it listened on, and since when each of its connections fails.
    listening = models.JSONField(default=list)
    failing_since = models.JSONField(default=dict)
    system = models.JSONField(default=dict)

    # Repairs.
    repairs = models.JSONField(default=list)
    #: The boot, and the uptime of the watchdog's last line that is in `repairs`.
    watchdog_cursor = models.JSONField(default=dict)
    #: Set for the cluster's reconciler, and for that of its EdgeCluster, when there is drift that is safe to repair.
    has_drift = models.BooleanField(default=False)
    has_link_drift = models.BooleanField(default=False)
    #: When a person or a pool last asked for a repair, when one was last tried, and how that went.
    repair_asked_at = models.DateTimeField(null=True)
    repair_tried_at = models.DateTimeField(null=True)
    repair_count = models.PositiveIntegerField(default=0)
    repair_failure = models.TextField(default="")

    def __str__(self) -> str:
        return f"The health of {self.node_id}"

    @classmethod
    def of(cls, node: Node) -> "HostHealth | None":
        return cls.objects.filter(pk=node.pk).first()

    @classmethod
    def examine_soon(cls, nodes: "QuerySet[Node]") -> None:
        with transaction.atomic():
            uids = list(cls.objects.filter(node__in=nodes).order_by("pk").values_list("pk", flat=True))
            wake_all(Node.objects.filter(pk__in=uids))  # first, since it locks the nodes in order
            cls.objects.filter(pk__in=uids).update(due_at=Now())

    def store(self, **columns: object) -> None:
        """Write only these columns. Several reconcilers share the row, and each has columns of its own."""
        HostHealth.objects.filter(pk=self.pk).update(**columns)
        for name, value in columns.items():
            setattr(self, name, value)

    def add_repairs(self, entries: Iterable[history.Entry]) -> None:
        with transaction.atomic():
            for stored in HostHealth.objects.filter(pk=self.pk).select_for_update().values_list("repairs", flat=True):
                added = [entry.model_dump(mode="json") for entry in entries]
                self.store(repairs=[*stored, *added][-history.MAX_ENTRIES :])

    @property
    def whole_manifest(self) -> Manifest:
        return Manifest.model_validate(
            {**self.manifest, "units": self.manifest.get("units", {}) | self.link_manifest.get("units", {})}
        )

    @property
    def diagnosis(self) -> list[Finding]:
        return list(map(Finding.model_validate, self.findings))

    @property
    def repair_history(self) -> list[history.Entry]:
        return list(map(history.Entry.model_validate, self.repairs))

    @property
    def operating_system(self) -> System:
        return System.model_validate(self.system)

    @property
    def is_repair_asked(self) -> bool:
        return bool(self.repair_asked_at and not (self.repair_tried_at and self.repair_tried_at > self.repair_asked_at))

    @property
    def offered_repairs(self) -> list[str]:
        return list(dict.fromkeys(finding.repair.summary for finding in self.diagnosis if finding.repair))
