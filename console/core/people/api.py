"""Tenants, users and tokens in the API."""

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    Number,
    Reference,
    ResourceSerializer,
    Status,
    StrictSerializer,
    TenantSpec,
    Text,
    TextList,
    Time,
)
from console.core.api.views import Creatable
from console.core.auth import twofactor
from console.core.models import IdentityProvider, ResourceQuerySet, Tenant, Token, User

from . import rotation


class TenantSettings(StrictSerializer):
    displayName = Text(source="display_name")


class TenantSerializer(ResourceSerializer):
    spec = TenantSettings(source="*")
    status = Status(source="*", read_only=True)


class TenantViewSet(Creatable):
    model = Tenant
    serializer_class = TenantSerializer


class UserSpec(TenantSpec):
    displayName = Text(source="display_name")
    password = Text(source="new_password", write_only=True, trim_whitespace=False)
    enabled = Flag(source="is_active")
    administrator = Flag(source="is_administrator")
    superuser = Flag(source="is_superuser")
    identityProviderName = Reference(IdentityProvider, source="identity_provider")
    subject = Text(help_text="The user's ID at the identity provider: the `sub` claim.")
    groups = TextList(read_only=True, help_text="From the identity provider, as of the last sign-in.")
    administratorByGroup = Flag(source="administrator_by_group", read_only=True)
    auditor = Flag(source="is_auditor", read_only=True, help_text="The tenant's platform names its auditors.")


class UserStatus(Status):
    lastLogin = Time(source="last_login")
    twoFactor = Flag(source="has_two_factor")


class UserSerializer(ResourceSerializer):
    spec = UserSpec(source="*")
    status = UserStatus(source="*", read_only=True)


class UserViewSet(Creatable):
    model = User
    serializer_class = UserSerializer

    def get_queryset(self) -> ResourceQuerySet:
        return super().get_queryset().prefetch_related("authenticator_set")

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def resettwofactor(self, request: Request, **_: str) -> Response:
        """Remove someone else's authenticator and recovery codes."""
        twofactor.reset(self.user, self.get_object())
        return Response(self.get_serializer(self.get_object()).data)


class TokenSpec(TenantSpec):
    description = Text()
    ttlDays = Number(source="ttl_days", help_text="From 1 to 3650; 90 by default.")
    readOnly = Flag(source="read_only", help_text="Only GET, and pulls from the registry.")
    projectName = Text(source="project_name", help_text="Limits it to this project and those below it.")
    serviceAccountName = Text(source="service_account_name", help_text="It acts as this, and not as you.")
    userName = Reference(User, source="user", read_only=True)


class TokenStatus(Status):
    token = Text(source="secret", help_text="Filled only in the answer that creates the token.")
    expiresAt = Time(source="expires_at")
    lastUsedAt = Time(source="last_used_at")


class TokenSerializer(ResourceSerializer):
    spec = TokenSpec(source="*")
    status = TokenStatus(source="*", read_only=True)


class RotateInput(StrictSerializer):
    graceSeconds = Number(
        source="grace_seconds",
        min_value=0,
        max_value=rotation.MAX_GRACE_SECONDS,
        help_text="How long the old token goes on working, up to 30 days. By default, it stops at once.",
    )


class TokenViewSet(Creatable):
    model = Token
    serializer_class = TokenSerializer

    @extend_schema(request=RotateInput, responses={201: TokenSerializer})
    @action(detail=True, methods=["post"])
    def rotate(self, request: Request, **_: str) -> Response:
        """Replace it with a new token of the same rights and lifetime, and answer with that."""
        new = rotation.rotate(self.user, self.get_object(), **self.read(RotateInput))
        return Response(self.get_serializer(new).data, status=201, headers={"Cache-Control": "no-store"})
