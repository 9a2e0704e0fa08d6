"""Events, and the log lines of long operations."""

import logging
import uuid
from collections.abc import Sequence
from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from console.core.db import batching, bulk
from console.core.values import origin
from console.core.values.conditions import storable

from .audit import AuditEntry
from .people import Tenant, User
from .resource import NOTHING, Resource, Verb

logger = logging.getLogger("moorage.events")

#: The kinds whose events, and their children's, are visible to everyone who can view the object.
shared_histories: list[type[Resource]] = []


class EventQuerySet(models.QuerySet["Event"]):
    def for_user(self, user: User, verb: Verb = "view") -> Self:
        if verb != "view" or not user.is_active:
            return self.none()
        if user.is_superuser:
            return self
        if user.sees_whole_tenant:
            return self.filter(tenant=user.tenant_id)
        allowed = NOTHING if user.limits.project_uid else Q(actor=user)
        for model in shared_histories:
            visible = model.objects.for_user(user).values("pk")
            allowed |= Q(subject_uid__in=visible) | Q(parent_uid__in=visible)
        return self.filter(allowed)

    def for_display(self) -> Self:
        return self.select_related("tenant")

    def about(self, subject: Resource) -> Self:
        return self.filter(Q(subject_uid=subject.pk) | Q(parent_uid=subject.pk))


class Event(models.Model):
    """Something that happened to an object. It stores names as text, since it outlives its subject and its actor."""

    plural = "events"

    uid = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    tenant = models.ForeignKey(Tenant, null=True, on_delete=models.SET_NULL, related_name="+")
    created_at = models.DateTimeField("time", default=timezone.now, db_index=True)
    subject_kind = models.CharField("kind", max_length=64)
    subject_name = models.CharField("name", max_length=253)
    subject_uid = models.UUIDField(db_index=True)
    parent_name = models.CharField(max_length=253, blank=True)
    parent_uid = models.UUIDField(null=True, db_index=True)
    actor = models.ForeignKey(User, null=True, on_delete=models.SET_NULL, related_name="+")
    actor_name = models.CharField("by", max_length=253, blank=True)
    is_warning = models.BooleanField("warning", default=False)
    reason = models.CharField(max_length=100)
    message = models.TextField()

    objects = EventQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.subject_kind} {self.subject_name}: {self.reason}"

    @classmethod
    def about(
        cls, subject: Resource, reason: str, message: str, *, actor: User | None = None, warning: bool = False
    ) -> "Event":
        logger.info("%s %s: %s", subject.kind, subject.name, message)
        return cls(
            tenant=subject.owning_tenant,
            subject_kind=subject.kind,
            subject_name=subject.name,
            subject_uid=subject.pk,
            parent_name=subject.parent_name,
            parent_uid=subject.parent.pk if subject.parent else None,
            actor=actor,
            actor_name=actor.name if actor else "",
            is_warning=warning,
            reason=reason[:100],
            message=storable(message),
        )

    @classmethod
    def record(
        cls,
        subject: Resource,
        reason: str,
        message: str,
        *,
        actor: User | None = None,
        warning: bool = False,
        changes: Sequence[dict[str, Any]] | None = None,
    ) -> None:
        """Save an event. A write, and anything that a person or a command caused, also goes to the audit trail."""
        cls.store([cls.about(subject, reason, message, actor=actor, warning=warning)])
        if actor or changes is not None or origin.current.get():
            AuditEntry.record(subject, reason, message, actor=actor, changes=changes or ())

    @staticmethod
    def store(events: Sequence["Event"]) -> None:
        """Insert events. A batch inserts all of its own at its end, in their order."""
        batching.defer(_insert_events, events)


def _insert_events(groups: list[Sequence[Event]]) -> None:
    bulk.insert(event for events in groups for event in events)


class LogLine(models.Model):
    MAX_PER_SUBJECT = 2000

    subject_uid = models.UUIDField()
    created_at = models.DateTimeField(default=timezone.now)
    source = models.CharField(max_length=253, blank=True)
    text = models.TextField()
    is_error = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["subject_uid", "id"], name="log_of_subject")]

    def __str__(self) -> str:
        return self.text

    @classmethod
    def last(cls, subject: Resource, count: int) -> list[Self]:
        return list(cls.objects.filter(subject_uid=subject.pk).order_by("-id")[:count])[::-1]

    @classmethod
    def trim(cls, subject: Resource | uuid.UUID) -> None:
        lines = cls.objects.filter(subject_uid=subject.pk if isinstance(subject, Resource) else subject)
        if newest_dropped := lines.order_by("-id").values_list("id", flat=True)[cls.MAX_PER_SUBJECT :].first():
            lines.filter(id__lte=newest_dropped).delete()
