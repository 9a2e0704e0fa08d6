from datetime import timedelta

from django.db import models

from .nodes import Node


class ConditionSpan(models.Model):
    """A stretch for which a node's condition stayed the same. The present one is on the node, and not here."""

    KEPT = timedelta(days=7)
    KEPT_PER_NODE = 200

    node = models.ForeignKey(Node, on_delete=models.CASCADE, related_name="condition_spans")
    type = models.TextField()
    status = models.BooleanField(null=True)
    reason = models.TextField()
    message = models.TextField()
    since = models.DateTimeField()
    until = models.DateTimeField(db_index=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.type}: {self.status}"
