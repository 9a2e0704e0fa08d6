"""Bearer tokens."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import Any, ClassVar, Self

from django.core.exceptions import PermissionDenied
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from console.core.values import names
from console.core.values.problems import no_such
from console.core.values.token_limits import Limits

from .people import TenantResource, User
from .resource import NOTHING, Change, Verb


class Bearer(TenantResource):
    """The base of all tokens. Only the secret's hash is stored. A token expires, and deleting it revokes it."""

    PREFIX: ClassVar[str]
    #: The prefix of a generated name.
    NAME_PREFIX: ClassVar[str]
    #: The relations that a request with this token reads, for `select_related`.
    request_related: ClassVar[tuple[str, ...]] = ("user__tenant",)

    grants_access = True
    unstored_phases = ("Expired",)
    display_related: ClassVar[tuple[str, ...]] = ("tenant", "user")
    reserved_for_superusers = Q(user__is_superuser=True)

    user = models.ForeignKey(User, on_delete=models.CASCADE, related_name="%(class)ss", editable=False)
    description = models.CharField(max_length=200, blank=True, help_text="What will use this token.")
    ttl_days = models.IntegerField(
        "valid for (days)", default=90, validators=[MinValueValidator(1), MaxValueValidator(3650)]
    )
    digest = models.CharField(max_length=64, unique=True, editable=False)
    last_used_at = models.DateTimeField("last used", null=True, editable=False)

    #: Set only during the request that creates the token.
    secret = ""

    class Meta(TenantResource.Meta):
        abstract = True
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="%(class)s_name")]

    @classmethod
    def access_filter(cls, user: User, verb: Verb) -> Q:
        return super().access_filter(user, verb) | Q(user=user)

    @classmethod
    def may_be_created_by(cls, user: User) -> bool:
        return not user.limits.is_restricted

    @classmethod
    def in_phase(cls, phase: str) -> Q:
        """A token expires without a write, so its stored phase cannot be used."""
        is_valid = Q(created_at__gt=timezone.now() - F("ttl_days") * timedelta(days=1))
        return {"active": is_valid, "expired": ~is_valid}.get(phase.lower(), NOTHING)

    @classmethod
    def find(cls, secret: str) -> Self | None:
        return cls.objects.select_related(*cls.request_related).filter(digest=_digest(secret)).one()

    def fill_defaults(self, change: Change) -> None:
        if not self.digest:
            self.secret = self.PREFIX + secrets.token_urlsafe(32)
            self.digest = _digest(self.secret)
        self.name = self.name or f"{self.NAME_PREFIX}-{secrets.token_hex(4)}"
        if change.actor and not change.old:
            self.user = change.actor

    def limit_user(self) -> None:
        """Reduce `self.user` to the rights that this token gives. That instance must not be saved afterwards."""

    def compute_phase(self) -> str:
        return "Active" if self.expires_at > timezone.now() else "Expired"

    @property
    def delete_verb(self) -> str:
        return "Revoke"

    @property
    def expires_at(self) -> datetime:
        return self.created_at + timedelta(days=self.ttl_days)


class Token(Bearer):
    """A token for the API and the registry."""

    PREFIX = "moorage_"
    NAME_PREFIX = "token"

    plural = "tokens"
    fixed_fields = ("ttl_days", "read_only", "project_name", "service_account_name")
    spec_fields = ("description", *fixed_fields)
    #: Both are set by the tenancy app, which this one cannot import.
    project_model: ClassVar[type[TenantResource]]
    service_account_model: ClassVar[Any]

    read_only = models.BooleanField(
        "read-only", default=False, help_text="It changes nothing, takes no kubeconfig, and pushes no image."
    )
    project_name = models.CharField(
        "project", max_length=253, blank=True, help_text="It reaches only this project and those below it."
    )
    project_uid = models.UUIDField(null=True, editable=False)
    service_account_name = models.CharField(
        "service account",
        max_length=253,
        blank=True,
        default="",
        db_default="",
        help_text="It acts as this, and not as you.",
    )
    #: Set by a rotation that leaves it time to be replaced.
    ends_at = models.DateTimeField(null=True, editable=False)

    @classmethod
    def access_filter(cls, user: User, verb: Verb) -> Q:
        if user.administers:
            return super().access_filter(user, verb)
        accounts = cls.service_account_model
        managed = accounts.objects.filter(accounts.access_filter(user, "change"))
        return Q(user=user) | Q(user__in=managed.values("user"))

    @classmethod
    def in_phase(cls, phase: str) -> Q:
        is_valid = super().in_phase("Active") & (Q(ends_at=None) | Q(ends_at__gt=timezone.now()))
        return {"active": is_valid, "expired": ~is_valid}.get(phase.lower(), NOTHING)

    def fill_defaults(self, change: Change) -> None:
        super().fill_defaults(change)
        if change.old:
            return
        if self.service_account_name:
            self._assign_to_service_account(change)
        elif change.actor and change.actor.is_service_account:
            # A stolen token could otherwise outlast both its expiry and its revocation.
            raise PermissionDenied("A service account makes no token for itself. Those who manage it do.")
        elif self.user.is_service_account:
            self.service_account_name = self.user.name.rpartition(":")[2]

    def _assign_to_service_account(self, change: Change) -> None:
        self.service_account_name = self.service_account_name.lower().removeprefix(
            names.account_name(self.tenant.name, "")
        )
        accounts = self.service_account_model.objects.filter(tenant=self.tenant, name=self.service_account_name)
        account = (accounts.for_user(change.actor) if change.actor else accounts).first()
        if account is None:
            return change.refuse("service_account_name", no_such("service account", self.service_account_name))
        if change.actor and (
            account.user_id == change.actor.pk or not account.is_accessible_to(change.actor, "change")
        ):
            raise PermissionDenied(f"Only those who manage the service account '{account}' can make a token for it.")
        self.user = account.user

    def admit(self, change: Change) -> None:
        if not change.is_valid("service_account_name"):
            return
        if self.user.tenant_id != self.tenant_id:
            change.refuse("tenant", "A token belongs to the tenant of the user who makes it.")
        elif self.project_name and not change.old:
            projects = self.project_model.objects.usable_by(self.user).filter(tenant=self.tenant, deleted_at=None)
            self.project_uid = projects.filter(name=self.project_name).values_list("pk", flat=True).first()
            if self.project_uid is None:
                change.refuse("project_name", no_such("project", self.project_name))

    def limit_user(self) -> None:
        user = self.user
        is_member = user.is_staff or user.limits.counts_as_member
        user.limits = Limits(
            not self.read_only, self.project_uid, self.project_name, is_member, self.pk, self.expires_at
        )
        if self.project_uid:  # as an administrator, the token could adopt any namespace or lift the quota
            user.is_superuser = user.is_administrator = user.administrator_by_group = user.is_auditor = False

    @property
    def expires_at(self) -> datetime:
        return min(super().expires_at, self.ends_at) if self.ends_at else super().expires_at

    @property
    def deletion_warning(self) -> str:
        return "It stops working for good, and so do the kubeconfigs that were taken with it."

    @property
    def rights(self) -> str:
        where = f" in {self.project_name}" if self.project_name else ""
        return f"{'Read' if self.read_only else 'Read and write'}{where}"


def _digest(secret: str) -> str:
    # The secret is 256 random bits, so a fast hash is enough.
    return hashlib.sha256(secret.encode()).hexdigest()
