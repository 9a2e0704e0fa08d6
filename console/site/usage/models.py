from datetime import timedelta

from django.db import models

from clusters.models import Cluster
from console.core.models import Tenant

FINE, COARSE = 300, 3600
#: For how long the samples of each step are shown, and so kept.
SPANS = {FINE: timedelta(days=1), COARSE: timedelta(days=7)}
FIGURES = tuple(f"{name}_{part}" for name in ("cpu", "memory") for part in ("allocatable", "requested", "used"))


class UsageSample(models.Model):
    """Cores and bytes. Without a cluster, the sum over its tenant's, so that a large fleet's chart reads few rows."""

    tenant = models.ForeignKey(Tenant, on_delete=models.CASCADE, related_name="+")
    cluster = models.ForeignKey(Cluster, null=True, on_delete=models.CASCADE, related_name="+", db_index=False)
    #: The seconds that it stands for, from `at` on. A coarse sample is the mean of the fine ones.
    step = models.PositiveSmallIntegerField()
    at = models.DateTimeField(db_index=True)

    cpu_allocatable = models.FloatField()
    cpu_requested = models.FloatField()
    #: None where no kubelet answered.
    cpu_used = models.FloatField(null=True)
    memory_allocatable = models.FloatField()
    memory_requested = models.FloatField()
    memory_used = models.FloatField(null=True)
    #: The nodes whose use is missing from the sum.
    unmeasured = models.FloatField(default=0)

    class Meta:
        indexes = [models.Index(fields=["cluster", "step", "at"], name="samples_of_cluster")]

    def __str__(self) -> str:
        return f"{self.at:%Y-%m-%d %H:%M}"
