"""Checks an identity provider's discovery document, and expires groups that it has not confirmed lately."""

from datetime import timedelta

import requests
from django.utils import timezone

from console.core.models import IdentityProvider, User
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.values.conditions import Condition

from . import client

CHECK_INTERVAL_SECONDS = 3600
REQUIRED_KEYS = ("issuer", "authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")


def reconcile(provider: IdentityProvider, run: Run) -> float:
    _expire_groups(provider)
    if provider.is_active:
        if error_message := _discovery_error(provider):
            run.write(Condition("Ready", False, "NotDiscovered", error_message))
            raise Retry("NotDiscovered", error_message)
        run.write(Condition("Ready", True, "Discovered", "The provider answers."))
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


def _discovery_error(provider: IdentityProvider) -> str:
    try:
        with client.session(provider) as session:
            response = session.get(provider.discovery_url)
            response.raise_for_status()
            document = response.json()
    except requests.RequestException as error:
        return f"Cannot read {provider.discovery_url}: {client.describe_error(error)}."
    if missing := [key for key in REQUIRED_KEYS if not (isinstance(document, dict) and document.get(key))]:
        return f"{provider.discovery_url} has no {', '.join(missing)}."
    if document["issuer"] != provider.issuer:
        return f"The provider calls itself {str(document['issuer'])[:500]}. The issuer must be exactly that."
    return ""
