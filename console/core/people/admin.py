from typing import Any

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from console.core.admin import ReconciledAdmin, ResourceAdmin, user_of
from console.core.models import AuditEntry, ConsoleBackup, ControlPlane, Event, IdentityProvider, Tenant, Token, User

from .pages import reveal


def remove_unused_models() -> None:
    """Django's groups grant nothing here, and allauth's tables are unused or hold secrets."""
    for model in (Group, EmailAddress, Authenticator, SocialAccount, SocialApp, SocialToken):
        if admin.site.is_registered(model):
            admin.site.unregister(model)


@admin.register(Tenant)
class TenantAdmin(ResourceAdmin):
    list_display = ["name", "display_name", "created_at"]


@admin.register(User)
class UserAdmin(ResourceAdmin):
    list_display = ["name", "display_name", "tenant", "role", "phase"]
    status_fields = ("last_login", "groups", "administrator_by_group", "is_auditor")


@admin.register(Token)
class TokenAdmin(ResourceAdmin):
    list_display = ["name", "user", "description", "rights", "expires_at", "last_used_at"]
    list_filter = []
    status_fields = ("user", "expires_at", "last_used_at")

    def response_add(self, request: HttpRequest, obj: Token, post_url_continue: Any = None) -> HttpResponse:
        return reveal(request, obj)


@admin.register(IdentityProvider)
class IdentityProviderAdmin(ReconciledAdmin):
    list_display = ["name", "display_name", "tenant", "issuer", "phase"]
    status_fields = ("redirect_uri",)


class RecordAdmin(admin.ModelAdmin[Any]):
    """Read-only, since no user has any of Django's permissions."""

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return self.model.objects.for_user(user_of(request))

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_active


@admin.register(Event)
class EventAdmin(RecordAdmin):
    list_display = ["created_at", "subject_kind", "subject_name", "reason", "message", "actor_name"]
    fields = ["created_at", "tenant", "subject_kind", "subject_name", "is_warning", "reason", "message", "actor_name"]
    list_filter = ["is_warning"]
    search_fields = ["subject_name", "reason", "message"]


@admin.register(AuditEntry)
class AuditEntryAdmin(RecordAdmin):
    list_display = ["created_at", "who", "channel", "address", "action", "subject_kind", "subject_name"]
    exclude = ["tenant_uid"]
    list_filter = ["created_at", "channel", "subject_kind", "action"]
    search_fields = ["user_name", "subject_name", "message"]

    def has_view_permission(self, request: HttpRequest, obj: AuditEntry | None = None) -> bool:
        return user_of(request).sees_whole_tenant


@admin.register(ControlPlane)
class ControlPlaneAdmin(RecordAdmin):
    list_display = ["name", "state", "fqdn", "port", "location", "version", "created_at"]
    exclude = ["key_digest"]

    def has_view_permission(self, request: HttpRequest, obj: ControlPlane | None = None) -> bool:
        return user_of(request).is_superuser


@admin.register(ConsoleBackup)
class ConsoleBackupAdmin(RecordAdmin):
    list_display = ["name", "state", "location", "size", "created_at"]

    def has_view_permission(self, request: HttpRequest, obj: ConsoleBackup | None = None) -> bool:
        return user_of(request).is_superuser
