"""The console's own processes."""

import uuid
from typing import Self

from django.db import models
from django.db.models import Q, Subquery
from django.db.models.expressions import RawSQL
from django.utils import timezone

from .people import User

WATCH = "watch"
#: The first half of the key of a replica's advisory lock. The second is its id.
LOCK_CLASS = 0x7265706C
LOCK_HOLDERS = """
    SELECT objid::bigint FROM pg_locks JOIN pg_database ON pg_database.oid = database
    WHERE locktype = 'advisory' AND classid = %s AND objsubid = 2 AND datname = current_database()
"""


class ControlPlaneQuerySet(models.QuerySet["ControlPlane"]):
    def alive(self) -> Self:
        return self.filter(pk__in=RawSQL(LOCK_HOLDERS, [LOCK_CLASS]))

    def watchers(self) -> Self:
        """The live watchers, oldest first. The oldest is the leader."""
        return self.alive().filter(process=WATCH).order_by("id")

    def for_user(self, user: User) -> Self:
        leader = Subquery(ControlPlane.objects.watchers().values("pk")[:1])
        rows = self.alive().annotate(is_leader=Q(pk=leader))
        return rows if user.is_active and user.is_superuser else rows.none()


class ControlPlane(models.Model):
    """A replica of a process. It is alive while its database session holds its lock, so heartbeats need no write."""

    plural = "controlplanes"
    is_leader: bool | None

    uid = models.UUIDField(default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=63)
    created_at = models.DateTimeField("joined", default=timezone.now)
    process = models.CharField(max_length=16)
    fqdn = models.CharField("host", max_length=253)
    port = models.PositiveIntegerField(null=True)
    pid = models.PositiveIntegerField("process ID")
    location = models.CharField(max_length=253, blank=True)
    version = models.CharField(max_length=64)
    #: Identifies the replica's encryption key without revealing it.
    key_digest = models.CharField(max_length=64)

    objects = ControlPlaneQuerySet.as_manager()

    class Meta:
        ordering = ["process", "id"]

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        return "Leader" if self.is_leader else "Active"
