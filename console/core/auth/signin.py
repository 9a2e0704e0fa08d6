"""Sign-in through django-allauth."""

from datetime import timedelta
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.auth_backends import AuthenticationBackend
from allauth.account.utils import get_next_redirect_url
from django.contrib.auth.signals import user_logged_in, user_logged_out
from django.contrib.auth.views import redirect_to_login
from django.db.models import Q
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from console.core.live import publish
from console.core.models import AuditEntry, Event, User
from console.core.resource import writes

# Single sign-on sessions are short, since only a sign-in refreshes groups and notices a removed user.
SSO_SESSION_LIFETIME = timedelta(hours=12)


class PasswordBackend(AuthenticationBackend):
    """Rights come from each queryset's `for_user`, so Django's permission tables grant nothing."""

    def get_user(self, user_id: str) -> User | None:
        return User.objects.for_display().filter(~Q(User.internal), pk=user_id, is_active=True).one()

    def get_all_permissions(self, user_obj: User, obj: object = None) -> set[str]:
        return set()


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def set_password(self, user: User, password: str) -> None:
        writes.change_own_password(user, password)

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return "/"

    def authentication_failed(self, request: HttpRequest, **credentials: Any) -> None:
        # An unknown name is not recorded, since it may be a password typed into the wrong field.
        if user := User.objects.filter(name=credentials.get("username", "").lower()).first():
            AuditEntry.record(user, "SignInFailed", "Gave a wrong password")

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        AuditEntry.record(user, "SignInFailed", "Tried to sign in while disabled")
        return super().respond_user_inactive(request, user)

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        """Count failed attempts by user alone.

        allauth's key includes the Host header, so an attacker would get a new count for each port. The name is lowered
        and then raised, since letters such as the long s find the same user as their ASCII forms.
        """
        return f"user:{credentials.get('username', '').lower().upper()}"


def may_open_admin(request: HttpRequest) -> bool:
    """Everyone may, since the admin shows and changes only what the pages do."""
    return request.user.is_active


def admin_sign_in(request: HttpRequest, extra_context: object = None) -> HttpResponse:
    """Replace the admin's sign-in form, which has neither throttling nor a second factor."""
    destination = get_next_redirect_url(request) or "/admin/"
    if not request.user.is_authenticated:
        return redirect_to_login(destination)
    return redirect("admin:index")


@receiver(user_logged_in)
def _begin_session(request: HttpRequest, user: User, **_: Any) -> None:
    if provider := user.identity_provider:
        request.session.set_expiry(SSO_SESSION_LIFETIME)
    Event.record(user, "SignedIn", f"Signed in through {provider}" if provider else "Signed in", actor=user)


@receiver(user_logged_out)
def _close_open_pages(user: User | None, **_: Any) -> None:
    if user:
        publish.access_changed(user)
