"""Tenants and their users."""

import copy
from collections.abc import Callable, Hashable
from typing import Any, ClassVar, Self

from django.contrib.auth import password_validation
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.hashers import check_password
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q

from console.core.values import groups, names
from console.core.values.problems import REQUIRED, Conflict, no_such
from console.core.values.token_limits import Limits

from .resource import DEFAULT_TENANT, NOTHING, Change, Resource, ResourceQuerySet, Verb

ADMINISTRATORS = Q(is_administrator=True) | Q(administrator_by_group=True)


class Tenant(Resource):
    plural = "tenants"
    spec_fields = ("display_name",)
    open_to_project_tokens = True

    display_name = models.CharField(max_length=200, blank=True)

    class Meta(Resource.Meta):
        constraints = [models.UniqueConstraint(fields=["name"], name="tenant_name")]

    @classmethod
    def access_filter(cls, user: "User", verb: Verb) -> Q:
        return Q(pk=user.tenant_id) if verb == "view" else NOTHING

    def admit_deletion(self, actor: "User | None") -> None:
        if self.is_permanent:
            raise Conflict("The default tenant holds the superusers, and cannot be deleted.")

    @property
    def is_permanent(self) -> bool:
        return self.name == DEFAULT_TENANT


class TenantResource(Resource):
    """A resource that belongs to a tenant. By default, only that tenant's administrators can view and change it."""

    name_scope: ClassVar[tuple[str, ...]] = ("tenant",)
    display_related: ClassVar[tuple[str, ...]] = ("tenant",)
    #: The rows that administrators see but that only a superuser changes.
    reserved_for_superusers: ClassVar[Q] = NOTHING

    tenant = models.ForeignKey(Tenant, on_delete=models.PROTECT, related_name="+")

    class Meta(Resource.Meta):
        abstract = True

    @classmethod
    def access_filter(cls, user: "User", verb: Verb) -> Q:
        if not user.administers:
            return NOTHING
        own = Q(tenant=user.tenant_id)
        return own if verb == "view" else own & ~cls.reserved_for_superusers

    @classmethod
    def may_be_created_by(cls, user: "User") -> bool:
        return user.is_staff

    @property
    def owning_tenant(self) -> Tenant:
        return self.tenant


class UserManager(BaseUserManager["User"]):
    #: `writes.save`, for Django's `createsuperuser`. The app sets it, since the models cannot import it.
    save_new: ClassVar[Callable[["User"], "User"]]

    def get_queryset(self) -> ResourceQuerySet["User"]:
        return ResourceQuerySet(self.model, using=self._db)

    def for_user(self, user: "User", verb: Verb = "view") -> ResourceQuerySet["User"]:
        return self.get_queryset().for_user(user, verb)

    def usable_by(self, user: "User") -> ResourceQuerySet["User"]:
        return self.get_queryset().usable_by(user)

    def for_display(self) -> ResourceQuerySet["User"]:
        return self.get_queryset().for_display()

    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(name=(username or "").lower())

    def create_superuser(self, name: str, password: str | None = None) -> "User":
        user = User(name=name, tenant=Tenant.objects.get(name=DEFAULT_TENANT), is_superuser=True)
        user.set_password(password)
        return UserManager.save_new(user)


class User(TenantResource, AbstractBaseUser):
    """A person, or the identity that a service account acts as. Only the service account itself is shown and edited."""

    USERNAME_FIELD = "name"

    plural = "users"
    grants_access = True
    name_scope = ()
    spec_fields = (
        *("display_name", "password", "is_active", "is_administrator", "is_superuser", "identity_provider", "subject"),
        *("groups", "administrator_by_group", "is_auditor"),  # only Moorage writes these
    )
    derived_fields = ("times_disabled",)
    display_related = ("tenant", "identity_provider")
    display_deferred = ("identity_provider__client_secret",)
    reserved_for_superusers = Q(is_superuser=True)
    internal = Q(name__startswith=names.ACCOUNT_PREFIX)

    name = models.CharField(max_length=253, unique=True)
    display_name = models.CharField(max_length=200, blank=True)
    is_active = models.BooleanField("enabled", default=True, help_text="A disabled user loses all access at once.")
    is_administrator = models.BooleanField(
        "administrator", default=False, help_text="Manages the tenant's clusters, templates and users."
    )
    is_superuser = models.BooleanField(
        "superuser", default=False, help_text="Manages every tenant, and may run hosts on the console's machine."
    )

    identity_provider = models.ForeignKey(
        "IdentityProvider", null=True, blank=True, on_delete=models.PROTECT, related_name="users"
    )
    subject = models.CharField(max_length=255, blank=True, help_text="What the provider knows them by: its sub claim.")
    #: The identity provider's groups, as of the user's last sign-in.
    groups = groups.field(editable=False)
    #: Separate from `is_administrator`, so that leaving the group does not remove a role that was given directly.
    administrator_by_group = models.BooleanField(default=False, editable=False)
    #: Whether the tenant's platform lists the user, or one of their groups, among its auditors.
    is_auditor = models.BooleanField("auditor", default=False, db_default=False, editable=False)
    #: For a project's service account: that project, and the only role that it has.
    project_uid = models.UUIDField(null=True, editable=False, db_index=True)
    project_role = models.CharField(max_length=16, default="", db_default="", editable=False)
    #: Part of the session hash, so that enabling a user again does not revive their old sessions.
    times_disabled = models.PositiveIntegerField(default=0, db_default=0, editable=False)

    #: Set this to change the password through the write path.
    new_password = ""
    #: The limits of the token that authenticated this instance.
    limits = Limits()

    objects = UserManager()  # type: ignore[misc]

    class Meta(TenantResource.Meta):
        constraints = [models.UniqueConstraint(fields=["identity_provider", "subject"], name="one_user_a_subject")]

    @classmethod
    def access_filter(cls, user: "User", verb: Verb) -> Q:
        administered = super().access_filter(user, verb)
        return administered | Q(pk=user.pk) if verb == "view" else administered

    @staticmethod
    def validate_name(name: str) -> None:
        names.validate_user_name(name)

    @property
    def cache_key(self) -> Hashable:
        """Identifies this instance, since a copy of the same user may have other rights."""
        return self, id(self)

    def as_administrator(self) -> Self:
        """Return a copy with an administrator's rights, which must never be saved."""
        raised = copy.copy(self)
        raised.is_administrator = True
        return raised

    def fill_defaults(self, change: Change) -> None:
        if change.old and change.old.is_active and not self.is_active:
            self.times_disabled = change.old.times_disabled + 1
        if change.old and self._identity != change.old._identity:
            self.set_unusable_password()  # this also ends the user's sessions
            self.groups = []
        if self.new_password and self.is_service_account:
            change.refuse("new_password", "A service account cannot sign in, and has no password.")
        elif self.new_password and self.identity_provider:
            change.refuse("new_password", f"This user signs in through {self.identity_provider}, and has no password.")
        elif self.new_password:
            try:
                password_validation.validate_password(self.new_password)
            except ValidationError as error:
                change.refuse("new_password", " ".join(error.messages))
            else:
                # Hashing the same password with a new salt would count as a change.
                if not (self.password and check_password(self.new_password, self.password)):
                    self.set_password(self.new_password)
                self.new_password = ""
        if not self.password:
            self.set_unusable_password()

    def admit(self, change: Change) -> None:
        if self.is_superuser and not change.by_superuser:
            change.refuse("is_superuser", "Only a superuser can make another.")
        elif self.is_superuser and self.identity_provider_id:
            change.refuse("is_superuser", "A user who signs in through a provider cannot be a superuser.")
        elif self.is_superuser and self.tenant.name != DEFAULT_TENANT:
            change.refuse("is_superuser", f"Superusers belong to the tenant '{DEFAULT_TENANT}'.")
        if self._identity != (change.old._identity if change.old else (None, "")):
            self._admit_identity(change)
        if change.actor == self:
            highest_role = "is_superuser" if change.old.is_superuser else "is_administrator"
            for right in ("is_active", highest_role):
                if getattr(change.old, right) and not getattr(self, right):
                    change.refuse(right, "You cannot take this away from yourself.")

    def admit_deletion(self, actor: "User | None") -> None:
        if actor == self:
            raise Conflict("You cannot delete yourself.")

    def _admit_identity(self, change: Change) -> None:
        provider = self.identity_provider
        if change.actor == self:
            change.refuse("identity_provider", "Another administrator must change how you sign in.")
        elif provider is None:
            if self.subject:
                change.refuse("subject", "Choose a provider, or leave this empty.")
        elif provider.tenant_id != self.tenant_id:
            change.refuse("identity_provider", no_such(provider.noun(), provider.name))
        elif not self.subject:
            change.refuse("subject", REQUIRED)
        elif holder := provider.users.filter(subject=self.subject).first():
            change.refuse("subject", f"This is the subject of the user '{holder}'.")

    @property
    def _identity(self) -> tuple[Any, str]:
        return self.identity_provider_id, self.subject

    def get_session_auth_hash(self) -> str:
        """Django ends the user's sessions when this value changes."""
        provider = self.identity_provider
        narrowed = provider.narrowed_at.timestamp() if provider and provider.narrowed_at else None
        return ":".join(str(part) for part in (super().get_session_auth_hash(), self.times_disabled, narrowed) if part)

    def compute_phase(self) -> str:
        return "Active" if self.is_active else "Disabled"

    @property
    def administers(self) -> bool:
        """Whether the user administers their tenant, directly or through a group."""
        return self.is_administrator or self.administrator_by_group

    @property
    def is_staff(self) -> bool:
        return self.is_superuser or self.administers

    @property
    def sees_whole_tenant(self) -> bool:
        return self.is_staff or self.is_auditor

    @property
    def is_service_account(self) -> bool:
        return names.is_account_name(self.name)

    @property
    def path(self) -> str:
        return f"/serviceaccounts/{self.name.rpartition(':')[2]}/" if self.is_service_account else super().path

    def url(self, below: str = "", **query: str) -> str:
        if self.is_service_account and self.tenant.name != DEFAULT_TENANT:
            query["tenant"] = self.tenant.name
        return super().url(below, **query)

    @property
    def has_two_factor(self) -> bool:
        return bool(self.authenticator_set.all())  # type: ignore[attr-defined]

    @property
    def role(self) -> str:
        if self.is_superuser:
            return "Superuser"
        if self.administers:
            return "Administrator"
        return "Auditor" if self.is_auditor else "Member"

    def has_perm(self, *_: Any) -> bool:
        return False  # the admin uses `for_user` instead

    def has_module_perms(self, *_: Any) -> bool:
        return self.is_active
