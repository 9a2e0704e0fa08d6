"""The takeover of an imported cluster. Its cluster's reconcile does the work."""

from typing import Any

from django.db import models

from clusters.models import Cluster
from console.core.values.secrets import SecretField
from nodes.values import takeover
from nodes.values.takeover import Report, Step


class Takeover(models.Model):
    cluster = models.OneToOneField(Cluster, primary_key=True, on_delete=models.CASCADE, related_name="takeover")
    phase = models.CharField(max_length=32, default=takeover.INSPECTING)
    #: Raised by each request of a user, so that a worker drops the result of what has since been withdrawn.
    generation = models.PositiveIntegerField(default=1)
    #: How to reach the hosts, with any files of the tool that built the cluster.
    request = SecretField()
    #: Whether a superuser supplied the addresses.
    trusted = models.BooleanField(default=False)

    stored_report = models.JSONField(default=dict)
    digest = models.CharField(max_length=64, default="")
    stored_steps = models.JSONField(default=list)
    #: The cluster's keys and settings as the inspection found them, and how far each host has come.
    record = SecretField()
    #: Why it has stopped. It goes on once someone resumes it.
    failure = models.TextField(default="")
    #: What the current step is doing, or waiting for.
    activity = models.TextField(default="")
    #: A rollback or a finish that waits for no host, and leaves out the steps that fail.
    is_forced = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"takeover of {self.cluster_id}"

    @classmethod
    def of(cls, cluster: Cluster) -> "Takeover | None":
        return cls.objects.filter(cluster=cluster).first()

    @property
    def report(self) -> Report:
        return Report.model_validate(self.stored_report)

    @property
    def steps(self) -> list[Step]:
        return list(map(Step.model_validate, self.stored_steps))

    @property
    def is_untouched(self) -> bool:
        return self.phase in takeover.UNTOUCHED

    @property
    def is_stuck(self) -> bool:
        """Whether a rollback or a finish has failed, or waits for something."""
        return self.phase in (takeover.ROLLING_BACK, takeover.FINISHING) and bool(self.failure or self.activity)

    @property
    def has_skipped_steps(self) -> bool:
        return any(step["state"] == "Skipped" for step in self.stored_steps)

    def store(self, **columns: Any) -> None:
        for name, value in columns.items():
            setattr(self, name, value)
        self.save(update_fields=list(columns))
