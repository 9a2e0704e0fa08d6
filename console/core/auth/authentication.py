"""Authenticates API requests by their bearer token."""

from datetime import timedelta
from typing import TypeVar

from django.http import HttpRequest
from django.utils import timezone
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from console.core.models import Bearer, Token, User
from console.core.values import origin
from console.core.values.token_limits import READ_ONLY, Limits

B = TypeVar("B", bound=Bearer)
# `last_used_at` is updated at most this often, so that most reads cost no write.
USE_RESOLUTION = timedelta(minutes=1)


def accept(token: B | None) -> B:
    """Refuse an invalid token, or else record its use. Its `user` then has only the token's rights."""
    if token is None:
        raise AuthenticationFailed("This token is unknown, or has been revoked.")
    now = timezone.now()
    if token.expires_at <= now:
        raise AuthenticationFailed("This token has expired.")
    if not token.user.is_active:
        raise AuthenticationFailed("This token's user is disabled.")
    if token.last_used_at is None or now - token.last_used_at > USE_RESOLUTION:
        type(token).objects.filter(pk=token.pk).update(last_used_at=now)
    token.limit_user()
    origin.identify(token.user.name, token.name)
    return token


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        scheme, _, secret = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() not in ("bearer", "token"):
            return None
        token = accept(Token.find(secret.strip()))
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def limits_of(request: HttpRequest | Request) -> Limits:
    """Whether the request's credential may write, and which project it is limited to. A session has no limits."""
    return request.user.limits if isinstance(request.user, User) else Limits(may_write=False)


class WithinLimits(BasePermission):
    """Refuses all but safe methods to a read-only token. Some POST actions need only the right to view otherwise."""

    message = READ_ONLY

    def has_permission(self, request: Request, view: object) -> bool:
        return request.method in SAFE_METHODS or limits_of(request).may_write
