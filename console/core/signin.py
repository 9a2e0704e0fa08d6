"""Sign-in through django-allauth."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.auth_backends import AuthenticationBackend
from django.contrib.auth.signals import user_logged_in, user_logged_out
from django.dispatch import receiver
from django.http import HttpRequest

from . import writes
from .live import publish
from .models import Event, User


class PasswordBackend(AuthenticationBackend):
    """Rights come from each queryset's `for_user`, so Django's permission tables grant nothing."""

    def get_user(self, user_id: str) -> User | None:
        return User.objects.select_related("tenant").filter(pk=user_id, is_active=True).first()

    def get_all_permissions(self, user_obj: User, obj: object = None) -> set[str]:
        return set()


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def set_password(self, user: User, password: str) -> None:
        writes.change_own_password(user, password)

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return "/"


@receiver(user_logged_in)
def _record_sign_in(user: User, **_: Any) -> None:
    Event.record(user, "SignedIn", "Signed in", actor=user)


@receiver(user_logged_out)
def _close_open_pages(user: User | None, **_: Any) -> None:
    if user:
        publish.access_changed(user)
