"""One-time codes from an authenticator app, through django-allauth."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.mfa import signals
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from console.core.live import publish
from console.core.models import AuditEntry, Event, User
from console.core.resource import writes
from console.core.values import secrets
from console.core.values.problems import Conflict


class TwoFactorAdapter(DefaultMFAAdapter):
    def encrypt(self, text: str) -> str:
        return secrets.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return secrets.decrypt(encrypted_text)


def reset(actor: User | None, user: User) -> None:
    """Remove the second factor of a user who has lost both their device and their recovery codes."""
    with writes.editing(actor, user) as current:
        if actor == current:  # the user's own page asks for the password first
            raise Conflict("Turn off your own under Two-factor sign-in, in your menu.")
        if not Authenticator.objects.filter(user=current).delete()[0]:
            raise Conflict(f"The user '{current}' has no second factor.")
        Event.record(current, "TwoFactorReset", "Reset two-factor sign-in", actor=actor, warning=True, changes=[])
        publish.refresh_page(current)


def require_code(view: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Redirect a POST without a code, which allauth would take for a security key's and fail on."""

    @wraps(view)
    def checked(request: HttpRequest) -> HttpResponse:
        is_empty = request.method == "POST" and "code" not in request.POST
        return redirect("mfa_authenticate") if is_empty else view(request)

    return checked


@receiver(writes.written, sender=User)
def _remove_when_linked_to_provider(obj: User, before: User | None, **_: Any) -> None:
    if before and obj.identity_provider_id and not before.identity_provider_id:
        Authenticator.objects.filter(user=obj).delete()


@receiver([signals.authenticator_added, signals.authenticator_reset])
def _record_addition(user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        Event.record(user, "TwoFactorOn", "Turned on two-factor sign-in", actor=user)
    else:
        Event.record(user, "RecoveryCodesIssued", "Issued new recovery codes", actor=user)


@receiver(signals.authenticator_removed)
def _record_removal(user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        Event.record(user, "TwoFactorOff", "Turned off two-factor sign-in", actor=user)


@receiver(signals.authenticator_used)
def _record_recovery(user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.RECOVERY_CODES:
        Event.record(user, "RecoveryCodeUsed", "Used a recovery code", actor=user)


@receiver(signals.authentication_failed)
def _record_failure(user: User, **_: Any) -> None:
    AuditEntry.record(user, "SignInFailed", "Gave the right password and a wrong code")
