"""Checks an identity provider's discovery document, and expires groups that it has not confirmed lately."""

from datetime import timedelta
from typing import Any

import requests
from django.utils import timezone

from console.core.models import IdentityProvider, User
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.values.conditions import Condition

from . import client

CHECK_INTERVAL_SECONDS = 3600
NOT_DISCOVERED = "NotDiscovered"
REQUIRED_KEYS = ("issuer", "authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")


def reconcile(provider: IdentityProvider, run: Run) -> float:
    _expire_groups(provider)
    if provider.is_active:
        try:
            document = _discover(provider)
        except Retry as failure:
            run.write(Condition("Ready", False, failure.reason, failure.message))
            raise
        run.write(Condition("Ready", True, "Discovered", f"The provider answers.{_scope_advice(provider, document)}"))
    return CHECK_INTERVAL_SECONDS


def _expire_groups(provider: IdentityProvider) -> None:
    """A provider reports groups only at sign-in. Someone who has left never signs in, but their tokens still work."""
    oldest = timezone.now() - timedelta(days=provider.group_days)
    narrowed = provider.narrowed_at or oldest

    def has_expired(user: User) -> bool:
        confirmed = user.last_login or user.created_at
        return confirmed < oldest or (confirmed < narrowed and not provider.allows_groups(user.groups))

    def expire(user: User) -> None:
        if has_expired(user):
            user.groups = []

    candidates = provider.users.exclude(groups=[]).exclude(last_login__gte=max(oldest, narrowed))
    for user in filter(has_expired, candidates):
        writes.edit(None, user, expire, reason="GroupsLapsed")


def _discover(provider: IdentityProvider) -> dict[str, Any]:
    """Return the discovery document. Raises Retry if it cannot be used."""
    try:
        with client.session(provider) as session:
            response = session.get(provider.discovery_url)
            response.raise_for_status()
            document: dict[str, Any] = response.json()
    except requests.RequestException as error:
        raise Retry(NOT_DISCOVERED, f"Cannot read {provider.discovery_url}: {client.describe_error(error)}.") from None
    if missing := [key for key in REQUIRED_KEYS if not (isinstance(document, dict) and document.get(key))]:
        raise Retry(NOT_DISCOVERED, f"{provider.discovery_url} has no {', '.join(missing)}.")
    if document["issuer"] != provider.issuer:
        stated = str(document["issuer"])[:500]
        raise Retry(NOT_DISCOVERED, f"The provider calls itself {stated}. The issuer must be exactly that.")
    return document


def _scope_advice(provider: IdentityProvider, document: dict[str, Any]) -> str:
    """Without the scope, Dex signs people in with no groups, and nothing else would show why."""
    offered = document.get("scopes_supported")
    if isinstance(offered, list) and "groups" in offered and "groups" not in provider.scopes:
        return " It may send groups only for the scope 'groups'. Add groups to scopes if you use them."
    return ""
