"""The audit trail. A database trigger refuses to update its rows, and lets only retention delete them."""

import uuid
from collections.abc import Sequence
from typing import Any, Self

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from console.core.db import batching, bulk
from console.core.values import origin
from console.core.values.conditions import storable

from .people import Tenant, User
from .resource import Resource

BY_MOORAGE = "moorage"


class AuditQuerySet(models.QuerySet["AuditEntry"]):
    def for_user(self, user: User) -> Self:
        if not (user.is_active and user.sees_whole_tenant):
            return self.none()
        return self if user.is_superuser else self.filter(tenant_uid=user.tenant_id)


class AuditEntry(models.Model):
    """One action by a person or by Moorage. It has no foreign key, since it outlives the objects that it names."""

    plural = "audit"

    uid = models.UUIDField(default=uuid.uuid4, unique=True, editable=False)
    created_at = models.DateTimeField("time", default=timezone.now, db_index=True)
    tenant_uid = models.UUIDField(null=True)
    tenant_name = models.CharField("tenant", max_length=253, blank=True)
    user_name = models.CharField("user", max_length=253, blank=True)
    token_name = models.CharField("token", max_length=253, blank=True)
    channel = models.CharField("through", max_length=32)
    address = models.GenericIPAddressField(null=True, unpack_ipv4=True)
    action = models.CharField(max_length=100)
    subject_kind = models.CharField("kind", max_length=64)
    subject_name = models.CharField("name", max_length=253)
    subject_uid = models.UUIDField()
    parent_name = models.CharField("parent", max_length=253, blank=True)
    message = models.TextField()
    changes = models.JSONField(default=list, encoder=DjangoJSONEncoder)

    objects = AuditQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "audit entries"
        indexes = [models.Index(fields=["tenant_uid", "id"], name="audit_of_tenant")]

    def __str__(self) -> str:
        return f"{self.subject_kind} {self.subject_name}: {self.action}"

    @classmethod
    def record(
        cls,
        subject: Resource,
        action: str,
        message: str,
        *,
        actor: User | None = None,
        changes: Sequence[dict[str, Any]] = (),
    ) -> None:
        source = origin.current.get() or origin.Origin(BY_MOORAGE)
        tenant = subject if isinstance(subject, Tenant) else subject.owning_tenant
        entry = cls(
            tenant_uid=tenant.pk if tenant else None,
            tenant_name=tenant.name if tenant else "",
            user_name=actor.name if actor else source.user_name,
            token_name=source.token_name,
            channel=source.channel,
            address=source.valid_address,
            action=action[:100],
            subject_kind=subject.kind,
            subject_name=subject.name,
            subject_uid=subject.pk,
            parent_name=subject.parent_name,
            message=storable(message),
            changes=list(changes),
        )
        batching.defer(bulk.insert, entry)

    @property
    def who(self) -> str:
        by_channel = {BY_MOORAGE: "Moorage", origin.COMMAND: "The operator", origin.SSO: "The identity provider"}
        return self.user_name or by_channel.get(self.channel, "Not signed in")
