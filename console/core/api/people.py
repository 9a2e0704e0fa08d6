"""Tenants, users and tokens in the API."""

from ..models import Tenant, Token, User
from .serializers import Flag, Number, Part, Reference, ResourceSerializer, Status, TenantSpec, Text, Time
from .views import Creatable


class TenantSettings(Part):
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


class UserStatus(Status):
    lastLogin = Time(source="last_login")


class UserSerializer(ResourceSerializer):
    spec = UserSpec(source="*")
    status = UserStatus(source="*", read_only=True)


class UserViewSet(Creatable):
    model = User
    serializer_class = UserSerializer


class TokenSpec(TenantSpec):
    description = Text()
    ttlDays = Number(source="ttl_days", help_text="From 1 to 3650; 90 by default.")
    readOnly = Flag(source="read_only", help_text="Only GET, and pulls from the registry.")
    projectName = Text(source="project_name", help_text="Limits it to this project and those below it.")
    userName = Reference(User, source="user", read_only=True)


class TokenStatus(Status):
    token = Text(source="secret", help_text="Filled only in the answer that creates the token.")
    expiresAt = Time(source="expires_at")
    lastUsedAt = Time(source="last_used_at")


class TokenSerializer(ResourceSerializer):
    spec = TokenSpec(source="*")
    status = TokenStatus(source="*", read_only=True)


class TokenViewSet(Creatable):
    model = Token
    serializer_class = TokenSerializer
