"""Notification channels, and the record of what has been sent to each."""

from typing import Self

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import PermissionDenied
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from clusters.kube.connection import url_host
from console.core.models import Change, Reconciled, TenantResource
from console.core.values.problems import REQUIRED
from console.core.values.secrets import SecretField
from console.site.alerts.models import AttentionItem, Severity

from . import signing, validation

DELIVERED = "Delivered"
MAX_RECIPIENTS = 20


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
    #: The fields that decide which items the channel gets.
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

    # It is a secret because whoever knows a chat's webhook URL can post there.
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

    #: The host and port that messages go to. Unlike the URL, it may be shown.
    destination = models.CharField(max_length=300, default="", editable=False)
    #: Whether a superuser supplied the address.
    trusted = models.BooleanField(default=False, editable=False)
    #: Items that cleared before this time are not sent.
    listens_since = models.DateTimeField(default=timezone.now, editable=False)
    last_sent_at = models.DateTimeField("last sent", null=True, editable=False)

    #: Whether the current write gives the password, rather than keeping the stored one.
    password_was_given = False

    class Meta(TenantResource.Meta):
        verbose_name = "notification channel"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="notificationchannel_name")]

    def admit(self, change: Change) -> None:
        if self.all_tenants and not change.by_superuser:
            raise PermissionDenied("Only a superuser can send the items of every tenant.")
        if not change.is_valid("type"):
            return
        for name in self.WEBHOOK_FIELDS if self.is_mail else self.MAIL_FIELDS:
            if getattr(self, name) != self._meta.get_field(name).get_default():  # type: ignore[union-attr]
                change.refuse(name, f"A channel of the type {self.type} has no use for this.")
        if self.is_mail:
            self._admit_mail(change)
            self._admit_smtp_login(change)
        else:
            self._admit_webhook(change)
        if self.differs(change.old, "webhook_url", "smtp_host", "smtp_port"):
            self.trusted = change.by_superuser
        if self.differs(change.old, *self.SCOPE_FIELDS):
            self.listens_since = timezone.now()

    def _admit_webhook(self, change: Change) -> None:
        if self.differs(change.old, "webhook_url"):
            self.webhook_url = self.webhook_url.strip()
            try:
                self.destination = validation.parse_webhook_url(self.webhook_url).netloc.decode()
            except ValueError as error:
                change.refuse("webhook_url", str(error))
        if self.signing_secret:
            try:
                signing.key_of(self.signing_secret)
            except ValueError as error:
                change.refuse("signing_secret", str(error))
        elif self.type == self.Type.WEBHOOK:
            change.refuse("signing_secret", f"Give a secret to sign with. {signing.SECRET_HINT}")

    def _admit_mail(self, change: Change) -> None:
        self.recipients = list(dict.fromkeys(address.strip() for address in self.recipients if address.strip()))
        if not 0 < len(self.recipients) <= MAX_RECIPIENTS:
            change.refuse("recipients", f"Give between 1 and {MAX_RECIPIENTS} addresses.")
        for address in self.recipients[:MAX_RECIPIENTS]:
            if problem := validation.email_problem(address):
                change.refuse("recipients", problem)
        if problem := validation.email_problem(self.sender):
            change.refuse("sender", problem)
        self.smtp_host = self.smtp_host.lower()
        if not validation.is_host(self.smtp_host):
            change.refuse("smtp_host", "Give a host's name or address, without a port." if self.smtp_host else REQUIRED)
        self.destination = f"{url_host(self.smtp_host)}:{self.port}"

    def _admit_smtp_login(self, change: Change) -> None:
        keeps_password = bool(change.old and change.old.smtp_password) and not self.password_was_given
        if not self.smtp_user:
            if self.smtp_password and not keeps_password:
                change.refuse("smtp_user", "A password needs a user.")
            self.smtp_password = ""
        elif not self.smtp_password:
            change.refuse("smtp_password", "A user needs a password.")
        elif self.smtp_security == self.Security.NONE:
            change.refuse("smtp_security", "A password is sent only over STARTTLS or TLS.")
        elif keeps_password and self.differs(change.old, "smtp_host", "smtp_port"):
            # Otherwise a user who cannot read the password could have it sent to their own server.
            change.refuse("smtp_password", "Give the password again for another server.")
        for name in ("smtp_user", "smtp_password"):
            if not validation.is_printable_ascii(getattr(self, name)):
                change.refuse(name, "Use only printable ASCII characters.")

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
    def status_message(self) -> str:
        delivered = self.condition(DELIVERED)
        return delivered.message if delivered.status is False else ""

    @property
    def deletion_warning(self) -> str:
        return "It gets no more messages, not even those that are waiting."


class Notice(models.Model):
    """An outbox entry, which tells one channel that an item was raised or cleared. It is deleted with the item."""

    RAISED, CLEARED = "raised", "cleared"

    channel = models.ForeignKey(NotificationChannel, on_delete=models.CASCADE, related_name="notices")
    item = models.ForeignKey(AttentionItem, on_delete=models.CASCADE, related_name="+")
    event = models.CharField(max_length=16)
    created_at = models.DateTimeField(default=timezone.now)
    #: The message that carries the notice. It is stored before the first attempt, so that retries reuse it.
    message_id = models.UUIDField(null=True)
    #: When the notice was delivered, or Moorage gave up on it.
    settled_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["channel", "item", "event"], name="one_notice")]

    def __str__(self) -> str:
        return f"{self.event}: {self.item}"
