import uuid
from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef, Q

from console.core import kinds
from console.core.models import Tenant, User

#: Pages that show items subscribe to this topic, which is published to whenever an item changes.
LIVE_TOPIC = "notificationchannels"
#: The `subject_kind` of items that are about the console itself.
CONSOLE = "Console"


class Severity(models.TextChoices):
    # Queries rely on the worse value sorting first.
    CRITICAL = "critical"
    WARNING = "warning"


class AttentionQuerySet(models.QuerySet["AttentionItem"]):
    def for_user(self, user: User) -> Self:
        """Returns the raised items whose subjects the user may see."""
        visible = Q(subject_kind=CONSOLE) if user.is_superuser else Q(pk__in=[])
        subject_kinds = set(self.order_by().values_list("subject_kind", flat=True).distinct())
        for kind in kinds.by_plural().values():
            if kind.model.__name__ in subject_kinds:
                subjects = kind.model.objects.for_user(user)
                is_visible = Q(Exists(subjects.filter(pk=OuterRef("subject_uid")))) if subjects.query.where else Q()
                visible |= Q(subject_kind=kind.model.__name__) & is_visible
        return self.filter(visible, raised_at__isnull=False)

    def open(self) -> Self:
        return self.filter(raised_at__isnull=False, cleared_at=None)


class AttentionItem(models.Model):
    """A stored finding. It has no foreign key to its subject, since its notifications can outlive the subject."""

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
    #: None until the finding's delay has passed. Until then the item is shown to nobody.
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
