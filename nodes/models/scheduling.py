"""What is asked of a Kubernetes node: its labels, annotations and taints, and whether it takes pods."""

from typing import ClassVar

from django.db import models

from console.core.models import Change


class PoolScheduling(models.Model):
    SCHEDULING_FIELDS: ClassVar[tuple[str, ...]] = ()

    class Meta:
        abstract = True

    def admit_scheduling(self, change: Change) -> None:
        pass


class NodeScheduling(models.Model):
    SCHEDULING_FIELDS: ClassVar[tuple[str, ...]] = ()

    #: What its kubelet registers with. Fixed as the node is made, since a change would restart the kubelet.
    first_taints = models.JSONField(default=list, editable=False)

    class Meta:
        abstract = True

    def admit_scheduling(self, change: Change) -> None:
        pass
