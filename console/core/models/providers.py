"""OpenID Connect providers, through which a tenant's people sign in."""

import re
import ssl
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from console.core.values import groups, names
from console.core.values.secrets import SecretField

from .people import TenantResource, User
from .resource import Change, Reconciled

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
ISSUER_PATTERN = r"https?://(?:[-A-Za-z0-9.]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?(?:/[-\w.~%/:@+=]*)?"
EITHER_OR = "Allow either everyone, or groups and domains."


def usual_scopes() -> list[str]:
    return ["openid", "profile", "email"]


class IdentityProvider(TenantResource, Reconciled):
    """An OpenID Connect provider. Only superusers change one, since all tenants share the sign-in page and names."""

    plural = "identityproviders"
    grants_access = True
    name_scope = ()
    spec_fields = (
        *("display_name", "is_active", "issuer", "client_id", "client_secret", "ca_certificate", "scopes"),
        *("username_claim", "username_prefix", "groups_claim", "group_days"),
        *("allowed_groups", "allowed_domains", "allow_everyone"),
    )
    derived_fields = ("narrowed_at",)
    reserved_for_superusers = Q(pk__isnull=False)

    name = models.CharField(max_length=253, unique=True)
    display_name = models.CharField(max_length=200, blank=True, help_text="Shown on the sign-in page.")
    is_active = models.BooleanField(
        "enabled", default=True, help_text="Turning it off signs its users out, and takes away their groups."
    )
    issuer = models.CharField(max_length=500, help_text="Such as https://sso.example.org/realms/staff.")
    client_id = models.CharField("client ID", max_length=500)
    client_secret = SecretField(max_length=4000)
    ca_certificate = models.TextField("CA certificate", blank=True, help_text="A private CA's certificate, in PEM.")
    scopes = ArrayField(models.CharField(max_length=253), default=usual_scopes, blank=True)
    username_claim = models.CharField(
        "user name claim", max_length=253, default="preferred_username", help_text="Read at the first sign-in."
    )
    username_prefix = models.CharField(
        "user name prefix",
        max_length=50,
        blank=True,
        help_text="Such as 'acme.'. It is put before each user name, so that names from providers do not clash.",
    )
    groups_claim = models.CharField(max_length=253, default="groups", help_text="Dots lead into a nested claim.")
    allowed_groups = groups.field()
    allowed_domains = ArrayField(models.CharField(max_length=253), default=list, blank=True, size=100)
    allow_everyone = models.BooleanField(
        default=False,
        help_text="In place of groups and domains. At a public provider, such as Google, this means anyone at all.",
    )
    group_days = models.IntegerField(
        "groups last (days)",
        default=30,
        validators=[MinValueValidator(1), MaxValueValidator(3650)],
        help_text="Someone who has not signed in for this long loses their groups until they do.",
    )
    #: When the provider was last disabled, or restricted to fewer people. Earlier sessions are no longer valid.
    narrowed_at = models.DateTimeField(null=True, editable=False)

    class Meta(TenantResource.Meta):
        pass

    @classmethod
    def may_be_created_by(cls, user: User) -> bool:
        return user.is_superuser

    def fill_defaults(self, change: Change) -> None:
        self.scopes = list(dict.fromkeys(["openid", *" ".join(self.scopes).split()]))
        self.allowed_groups = groups.normalize(self.allowed_groups)
        domains = re.split(r"[\s,;]+", " ".join(self.allowed_domains).lower())
        self.allowed_domains = groups.normalize(domain.removeprefix("@") for domain in domains)
        if change.old and change.old.allow_everyone and (self.allowed_groups or self.allowed_domains):
            self.allow_everyone = False  # listing groups or domains shuts everyone else out
        self.ca_certificate = self.ca_certificate.replace("\r\n", "\n").strip()
        if change.old and self._is_narrower_than(change.old):
            self.narrowed_at = timezone.now()

    def admit(self, change: Change) -> None:
        if change.is_valid("issuer") and (error := self._issuer_error(change.old)):
            change.refuse("issuer", error)
        self._admit_audience(change)
        if self.username_prefix and not names.is_user_name(self.username_prefix):
            change.refuse("username_prefix", "Use lower-case letters, digits and - _ . @ +, starting with a letter.")
        if self.ca_certificate:
            try:
                if "PRIVATE KEY" in self.ca_certificate:
                    raise ValueError
                ssl.create_default_context(cadata=self.ca_certificate)
            except (ssl.SSLError, TypeError, ValueError):
                change.refuse("ca_certificate", "Enter certificates in PEM, and no key.")

    def compute_phase(self) -> str:
        if not self.is_active:
            return "Disabled"
        return {True: "Ready", False: "Unavailable", None: "Pending"}[self.condition("Ready").status]

    def allows_groups(self, user_groups: list[str]) -> bool:
        """Whether a member of these groups may sign in, whatever their e-mail domain."""
        return self.is_active and (self.allow_everyone or not set(user_groups).isdisjoint(self.allowed_groups))

    @property
    def title(self) -> str:
        return self.display_name or self.name

    @property
    def discovery_url(self) -> str:
        return f"{self.issuer.rstrip('/')}/.well-known/openid-configuration"

    @property
    def redirect_uri(self) -> str:
        return f"{settings.MOORAGE.url}/accounts/oidc/{self.name}/login/callback/"

    def _is_narrower_than(self, old: "IdentityProvider") -> bool:
        if not (self.is_active and old.is_active):
            return old.is_active
        if self.allow_everyone or old.allow_everyone:
            return not self.allow_everyone
        lost_groups = set(old.allowed_groups) - set(self.allowed_groups)
        return bool(lost_groups or set(old.allowed_domains) - set(self.allowed_domains))

    def _admit_audience(self, change: Change) -> None:
        is_limited = bool(self.allowed_groups or self.allowed_domains)
        if is_limited and self.allow_everyone:
            change.refuse("allow_everyone", EITHER_OR)
        elif not (is_limited or self.allow_everyone) and change.is_valid("allowed_groups"):
            change.refuse("allowed_groups", "Name the groups or the domains that may sign in, or allow everyone.")
        for domain in self.allowed_domains:
            if not ("." in domain and names.is_dns_name(domain)):
                change.refuse("allowed_domains", f"'{domain[:80]}' is not a domain, such as example.org.")
                break

    def _issuer_error(self, old: "IdentityProvider | None") -> str:
        match = re.fullmatch(ISSUER_PATTERN, self.issuer, re.ASCII)
        try:
            parts = urlsplit(self.issuer)
        except ValueError:
            match = None
        if not (match and 0 < int(match[1] or 1) < 65536):
            return "Enter an address such as https://sso.example.org/realms/staff, with no query."
        if "/.well-known/" in parts.path:
            return "Leave out the part from /.well-known/ on."
        if parts.scheme != "https" and parts.hostname not in LOOPBACK_NAMES:
            return "Use https. Plain http is only for a provider on loopback."
        if old and old.issuer != self.issuer and self.users.exists():
            return "Its users belong to the present issuer. For another, add another provider."
        return ""
