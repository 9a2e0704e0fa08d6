"""The record of the console's scheduled backups of itself."""

import uuid
from typing import Self

from django.db import models
from django.utils import timezone

from .people import User


class BackupQuerySet(models.QuerySet["ConsoleBackup"]):
    def for_user(self, user: User) -> Self:
        return self if user.is_active and user.is_superuser else self.none()

    def verified(self) -> Self:
        return self.exclude(verified_at=None)


class ConsoleBackup(models.Model):
    """One attempt. It is stored before its file, so that an interrupted attempt's file is found and deleted."""

    plural = "consolebackups"

    uid = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    #: Its file's name, and "disk" or a bucket and prefix as an s3:// URL.
    name = models.CharField(max_length=100, unique=True)
    location = models.TextField()
    created_at = models.DateTimeField("started", default=timezone.now)
    size = models.PositiveBigIntegerField(default=0)
    #: When it was read back and loaded into scratch tables, and how many rows that gave.
    verified_at = models.DateTimeField("verified", null=True)
    row_count = models.PositiveBigIntegerField(default=0)
    failure = models.TextField(default="")

    objects = BackupQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        if self.verified_at:
            return "Ready"
        return "Failed" if self.failure else "Saving"
