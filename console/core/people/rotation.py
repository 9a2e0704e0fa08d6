"""Replaces a token with a new one that has the same rights."""

import re
import secrets
from datetime import timedelta

from django.core.exceptions import PermissionDenied
from django.utils import timezone

from console.core.models import Event, Token, User
from console.core.resource import deletion, status, writes
from console.core.values.problems import Conflict

MAX_GRACE_SECONDS = 30 * 24 * 3600


def rotate(actor: User, token: Token, grace_seconds: int = 0) -> Token:
    """Return the new token. The old one works for the grace period, so that its users can change over."""
    with writes.editing(actor, token) as old:
        if not (old.service_account_name or old.user_id == actor.pk):
            raise PermissionDenied(f"Only {old.user} can rotate this token, since the new one acts as them.")
        if old.ends_at:
            raise Conflict("It has been rotated already. Rotate the token that replaced it.")
        copied = {name: getattr(old, name) for name in (*old.spec_fields, "labels", "annotations")}
        stem = re.sub(r"-[0-9a-f]{8}$", "", old.name)[:54].rstrip("-")
        new = writes.save(actor, Token(tenant=old.tenant, name=f"{stem}-{secrets.token_hex(4)}", **copied))
        Event.record(old, "Rotated", f"Replaced by {new}", actor=actor)
        if grace_seconds:
            status.write(old, ends_at=timezone.now() + timedelta(seconds=grace_seconds))
        else:
            deletion.drop(old, actor)
    return new
