"""Records that keep an action from being repeated or lost."""

from datetime import timedelta

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone


class Submission(models.Model):
    """A form that has been sent. See `console.core.pages.once`."""

    #: Longer than a session, after which its forms cannot be sent anyway.
    RETENTION = timedelta(days=30)
    #: Enough for a double click or a reload. A response can hold a secret, which must not be replayed much later.
    RESPONSE_RETENTION = timedelta(minutes=1)

    digest = models.CharField(primary_key=True, max_length=64)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    finished_at = models.DateTimeField(null=True)
    #: The target, if the response was a redirect.
    location = models.TextField(blank=True)
    #: The response, encrypted with a key that is derived from the form's data. Only the browser has that data.
    answer = models.BinaryField(null=True)

    def __str__(self) -> str:
        return self.digest

    @property
    def has_response(self) -> bool:
        return bool(self.answer and self.finished_at and timezone.now() - self.finished_at < self.RESPONSE_RETENTION)


class PendingCall(models.Model):
    """A call that must follow a commit, stored until it has succeeded. See `console.core.resource.durable`."""

    name = models.CharField(max_length=64)
    arguments = models.JSONField()
    created_at = models.DateTimeField(db_default=Now())

    def __str__(self) -> str:
        return self.name
