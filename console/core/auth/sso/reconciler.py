"""Checks that a provider answers, and takes away the groups that it no longer vouches for."""

from datetime import timedelta

import requests
from django.utils import timezone

from console.core.models import IdentityProvider, User
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.values.conditions import Condition

from . import client

LOOK_SECONDS = 3600
NEEDED = ("issuer", "authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri")


def reconcile(provider: IdentityProvider, run: Run) -> float:
    _lapse_groups(provider)
    if provider.is_active:
        if fault := _fault_of(provider):
            run.write(Condition("Ready", False, "NotDiscovered", fault))
            raise Retry("NotDiscovered", fault)
        run.write(Condition("Ready", True, "Discovered", "The provider answers."))
    return LOOK_SECONDS


def _lapse_groups(provider: IdentityProvider) -> None:
    """A provider tells of groups only at a sign-in, and someone who has left never signs in. Their tokens live on."""
    oldest = timezone.now() - timedelta(days=provider.group_days)
    narrowed = provider.narrowed_at or oldest

    def has_lapsed(user: User) -> bool:
        confirmed = user.last_login or user.created_at
        return confirmed < oldest or (confirmed < narrowed and not provider.admits_by_groups(user.groups))

    def lapse(user: User) -> None:
        if has_lapsed(user):
            user.groups = []

    candidates = provider.users.exclude(groups=[]).exclude(last_login__gte=max(oldest, narrowed))
    for user in filter(has_lapsed, candidates):
        writes.edit(None, user, lapse, reason="GroupsLapsed")


def _fault_of(provider: IdentityProvider) -> str:
    try:
        with client.session(provider) as session:
            answer = session.get(provider.discovery_url)
            answer.raise_for_status()
            document = answer.json()
    except requests.RequestException as error:
        return f"Cannot read {provider.discovery_url}: {client.in_words(error)}."
    if missing := [key for key in NEEDED if not (isinstance(document, dict) and document.get(key))]:
        return f"{provider.discovery_url} has no {', '.join(missing)}."
    if document["issuer"] != provider.issuer:
        return f"The provider calls itself {str(document['issuer'])[:500]}. The issuer must be exactly that."
    return ""
