"""Where attention items are sent, and what each such place has been told."""

from typing import Self

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import PermissionDenied
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from console.core.models import Change, Reconciled, TenantResource
from console.core.values.secrets import SecretField
from console.site.alerts.models import AttentionItem, Severity

from . import admission

DELIVERED = "Delivered"


class NotificationChannel(TenantResource, Reconciled):
    class Type(models.TextChoices):
        WEBHOOK = "webhook", "Webhook"
        SLACK = "slack", "Slack-compatible webhook"
        EMAIL = "email", "E-mail"

    class Security(models.TextChoices):
        STARTTLS = "starttls", "STARTTLS"
        TLS = "tls", "TLS"
        NONE = "none", "None"

    WEBHOOK_FIELDS = ("webhook_url", "signing_secret")
    MAIL_FIELDS = ("recipients", "sender", "smtp_host", "smtp_port", "smtp_security", "smtp_user", "smtp_password")
    #: Those that say which items it gets.
    SCOPE_FIELDS = ("enabled", "least_severity", "all_tenants")

    plural = "notificationchannels"
    spec_fields = ("type", "description", *SCOPE_FIELDS, *WEBHOOK_FIELDS, *MAIL_FIELDS)
    fixed_fields = ("type",)
    derived_fields = ("destination", "trusted", "listens_since")
    reserved_for_superusers = Q(all_tenants=True)

    type = models.CharField(max_length=16, choices=Type, default=Type.WEBHOOK)
    description = models.CharField(max_length=500, blank=True)
    enabled = models.BooleanField(default=True)
    least_severity = models.CharField(
        "send",
        max_length=16,
        choices=[(Severity.WARNING.value, "Every item"), (Severity.CRITICAL.value, "Only critical items")],
        default=Severity.WARNING.value,
    )
    all_tenants = models.BooleanField("items of every tenant", default=False)

    # Whoever knows a chat's webhook address can post there.
    webhook_url = SecretField("URL")
    signing_secret = SecretField()

    recipients = ArrayField(models.CharField(max_length=254), default=list, blank=True)
    sender = models.CharField(max_length=254, blank=True)
    smtp_host = models.CharField("SMTP server", max_length=253, blank=True)
    smtp_port = models.IntegerField(
        "port", null=True, blank=True, validators=[MinValueValidator(1), MaxValueValidator(65535)]
    )
    smtp_security = models.CharField("encryption", max_length=16, choices=Security, default=Security.STARTTLS)
    smtp_user = models.CharField("user", max_length=254, blank=True)
    smtp_password = SecretField("password")

    #: The host that it dials, which can be shown.
    destination = models.CharField(max_length=300, default="", editable=False)
    #: Whether a superuser supplied the address.
    trusted = models.BooleanField(default=False, editable=False)
    #: It is told of no item that cleared before this.
    listens_since = models.DateTimeField(default=timezone.now, editable=False)
    last_sent_at = models.DateTimeField("last sent", null=True, editable=False)

    #: Whether this write states the password, and does not merely keep the stored one.
    password_was_given = False

    class Meta(TenantResource.Meta):
        verbose_name = "notification channel"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="notificationchannel_name")]

    def admit(self, change: Change) -> None:
        if self.all_tenants and not change.by_superuser:
            raise PermissionDenied("Only a superuser can send the items of every tenant.")
        if not change.is_sound("type"):
            return
        for name in self.WEBHOOK_FIELDS if self.is_mail else self.MAIL_FIELDS:
            if getattr(self, name) != self._meta.get_field(name).get_default():  # type: ignore[union-attr]
                change.refuse(name, f"A channel of the type {self.type} has no use for this.")
        (admission.admit_mail if self.is_mail else admission.admit_webhook)(self, change)
        if self.differs(change.old, "webhook_url", "smtp_host", "smtp_port"):
            self.trusted = change.by_superuser
        if self.differs(change.old, *self.SCOPE_FIELDS):
            self.listens_since = timezone.now()

    def compute_phase(self) -> str:
        if not self.enabled:
            return "Disabled"
        return "Degraded" if self.condition(DELIVERED).status is False else "Active"

    def differs(self, old: Self | None, *fields: str) -> bool:
        return old is None or any(getattr(old, name) != getattr(self, name) for name in fields)

    @property
    def is_mail(self) -> bool:
        return self.type == self.Type.EMAIL

    @property
    def port(self) -> int:
        return self.smtp_port or {"starttls": 587, "tls": 465}.get(self.smtp_security, 25)

    @property
    def note(self) -> str:
        delivered = self.condition(DELIVERED)
        return delivered.message if delivered.status is False else ""

    @property
    def deletion_warning(self) -> str:
        return "It gets no more messages, not even those that are waiting."


class Notice(models.Model):
    """That an item was raised, or cleared, as owed to one channel. It goes with the item."""

    RAISED, CLEARED = "raised", "cleared"

    channel = models.ForeignKey(NotificationChannel, on_delete=models.CASCADE, related_name="notices")
    item = models.ForeignKey(AttentionItem, on_delete=models.CASCADE, related_name="+")
    event = models.CharField(max_length=16)
    created_at = models.DateTimeField(default=timezone.now)
    #: The message that carries it. It is stored before the first try, so that every try sends the same one.
    message_id = models.UUIDField(null=True)
    #: When it was delivered, or given up.
    settled_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["channel", "item", "event"], name="one_notice")]

    def __str__(self) -> str:
        return f"{self.event}: {self.item}"
