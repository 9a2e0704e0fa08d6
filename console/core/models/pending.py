from django.db import models
from django.db.models.functions import Now


class PendingCall(models.Model):
    """What must follow a commit, kept until it has been done. See `core.durable`."""

    name = models.CharField(max_length=64)
    arguments = models.JSONField()
    created_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return self.name
