import uuid
from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef, Q

from console.core import kinds
from console.core.models import Tenant, User

#: Pages that show items listen to this list, which is touched whenever one changes.
LIVE_TOPIC = "notificationchannels"
#: The kind of the items that are about the console itself.
CONSOLE = "Console"


class Severity(models.TextChoices):
    # The worse sorts first.
    CRITICAL = "critical"
    WARNING = "warning"


class AttentionQuerySet(models.QuerySet["AttentionItem"]):
    def for_user(self, user: User) -> Self:
        """An item is open to those who see its subject."""
        seen, present = Q(pk__in=[]), set(self.order_by().values_list("subject_kind", flat=True).distinct())
        if user.is_superuser:
            seen |= Q(subject_kind=CONSOLE)
        for kind in kinds.by_plural().values():
            if kind.model.__name__ in present:
                subjects = kind.model.objects.for_user(user)
                is_visible = Q(Exists(subjects.filter(pk=OuterRef("subject_uid")))) if subjects.query.where else Q()
                seen |= Q(subject_kind=kind.model.__name__) & is_visible
        return self.filter(seen, raised_at__isnull=False)

    def open(self) -> Self:
        return self.filter(raised_at__isnull=False, cleared_at=None)


class AttentionItem(models.Model):
    """Names its subject as text, since word that it has cleared may have to go out after the subject has gone."""

    plural = "attention"

    uid = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    tenant = models.ForeignKey(Tenant, null=True, on_delete=models.CASCADE, related_name="+")
    subject_kind = models.CharField(max_length=64)
    subject_uid = models.UUIDField()
    subject_name = models.CharField(max_length=253)
    parent_name = models.CharField(max_length=253, blank=True)
    subject_url = models.TextField()
    #: A subject has one item for each aspect, whose reason may change while it is open.
    aspect = models.CharField(max_length=32)

    severity = models.CharField(max_length=16, choices=Severity)
    reason = models.CharField(max_length=64)
    title = models.TextField()
    message = models.TextField()
    remedy = models.CharField(max_length=100)
    remedy_url = models.TextField()

    noticed_at = models.DateTimeField()
    #: None while the trouble may still pass by itself. Nobody sees such an item.
    raised_at = models.DateTimeField(null=True)
    cleared_at = models.DateTimeField(null=True, db_index=True)

    objects = AttentionQuerySet.as_manager()

    class Meta:
        ordering = ["severity", "-raised_at", "title"]
        constraints = [
            models.UniqueConstraint(
                fields=["subject_uid", "aspect"], condition=Q(cleared_at=None), name="one_open_item"
            )
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def state(self) -> str:
        return "Cleared" if self.cleared_at else "Open"
