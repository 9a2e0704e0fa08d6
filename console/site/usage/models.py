from datetime import timedelta

from django.db import models

from clusters.models import Cluster
from console.core.models import Tenant

#: The two steps, in seconds.
FINE, COARSE = 300, 3600
#: The time that a graph of each step covers, which is also how long its samples are kept.
SPANS = {FINE: timedelta(days=1), COARSE: timedelta(days=7)}
FIGURES = tuple(f"{name}_{part}" for name in ("cpu", "memory") for part in ("allocatable", "requested", "used"))


class UsageSample(models.Model):
    """Usage in cores and bytes. A row with no cluster is its tenant's sum, so that a fleet's graph reads few rows."""

    tenant = models.ForeignKey(Tenant, on_delete=models.CASCADE, related_name="+")
    cluster = models.ForeignKey(Cluster, null=True, on_delete=models.CASCADE, related_name="+", db_index=False)
    #: The seconds that the sample covers, from `at` on. A coarse sample is the mean of the fine ones.
    step = models.PositiveSmallIntegerField()
    at = models.DateTimeField(db_index=True)

    cpu_allocatable = models.FloatField()
    cpu_requested = models.FloatField()
    #: None where no kubelet answered.
    cpu_used = models.FloatField(null=True)
    memory_allocatable = models.FloatField()
    memory_requested = models.FloatField()
    memory_used = models.FloatField(null=True)
    #: The number of nodes that are missing from `cpu_used` and `memory_used`.
    unmeasured = models.FloatField(default=0)

    class Meta:
        indexes = [models.Index(fields=["cluster", "step", "at"], name="samples_of_cluster")]

    def __str__(self) -> str:
        return f"{self.at:%Y-%m-%d %H:%M}"
