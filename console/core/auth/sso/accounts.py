"""From what a provider says about a person to their user."""

import re
from typing import Any

from console.core.models import IdentityProvider, User
from console.core.resource import writes
from console.core.values import groups, names
from console.core.values.problems import Invalid

Claims = dict[str, Any]
GOOGLE = "https://accounts.google.com"


class Refused(Exception):
    """Says why, to the person who tried."""


def user_for(provider: IdentityProvider, claims: Claims) -> User:
    """Found by the provider and its `sub` alone. A name or an e-mail address can be anyone's choice."""
    held, title = _groups_in(claims, provider.groups_claim), _text(claims.get("name"))[:200]
    is_allowed = provider.admits_by_groups(held) or _domain_in(claims, provider) in provider.allowed_domains
    if not is_allowed:
        held = []

    def refresh(user: User) -> None:
        user.groups, user.display_name = held[: groups.MAX_GROUPS], title or user.display_name

    known = provider.users.filter(subject=claims["sub"])
    user = known.first()
    # Most sign-ins change nothing. Those need no lock, which a large apply would have to give up for them.
    if not (user and user.groups == held[: groups.MAX_GROUPS] and title in ("", user.display_name)):
        with writes.exclusively(provider):
            if user := known.first():
                user = writes.edit(None, user, refresh)  # also for one who is refused, whose roles must go
            elif is_allowed:
                user = User(tenant=provider.tenant, identity_provider=provider, subject=claims["sub"])
                refresh(user)
                _create(user, _name_in(claims, provider))
    if not (user and is_allowed):
        raise Refused(f"{_lacking(provider)} that may sign in through {provider.title}.")
    return user


def _lacking(provider: IdentityProvider) -> str:
    if not provider.allowed_domains:
        return "You are in none of the groups"
    if not provider.allowed_groups:
        return "You have no verified e-mail address in a domain"
    return "You are in none of the groups, and have no verified e-mail address in a domain,"


def _domain_in(claims: Claims, provider: IdentityProvider) -> str:
    """Only one that the provider vouches for, since many let a person type any address."""
    if provider.issuer == GOOGLE:  # a private account there keeps an address that was once verified
        return _text(claims.get("hd")).lower()
    _, at, domain = _text(claims.get("email")).rpartition("@")
    is_verified = claims.get("email_verified") in (True, "true")
    return domain.lower() if at and is_verified and domain.isascii() else ""


def _create(user: User, name: str) -> None:
    user.name = name
    try:
        writes.save(None, user)
    except Invalid:
        raise Refused(f"Another account already has the name '{name}'. An administrator can join the two.") from None


def _name_in(claims: Claims, provider: IdentityProvider) -> str:
    given = _text(_claim(claims, provider.username_claim))
    if not given:
        raise Refused(f"{provider.title} sent no '{provider.username_claim}' to name your account by.")
    if provider.username_claim == "email" and claims.get("email_verified") in (False, "false"):
        raise Refused(f"{provider.title} has not verified your e-mail address.")
    name = provider.username_prefix + given.lower()
    if not (given.isascii() and names.is_user_name(name)):
        raise Refused(f"'{name[:150]}' cannot be a user name, which has only a to z, digits and - _ . @ +.")
    return name


def _groups_in(claims: Claims, path: str) -> list[str]:
    value = _claim(claims, path)
    listed = value if isinstance(value, list) else [value]
    return sorted({each for each in listed if each and each == _text(each) and len(each) <= groups.MAX_NAME_LENGTH})


def _claim(claims: Any, path: str) -> Any:
    """A claim's own name may hold dots, as a URL does."""
    if not isinstance(claims, dict):
        return None
    first, dot, rest = path.partition(".")
    return claims.get(path) if path in claims or not dot else _claim(claims.get(first), rest)


def _text(value: Any) -> str:
    """Nothing of a text that cannot be stored. Without the odd character, it could be another's name."""
    if not isinstance(value, str) or re.search(r"[\x00\ud800-\udfff]", value):
        return ""
    return value.strip()
