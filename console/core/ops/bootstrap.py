"""Creates what a new console starts with."""

import secrets

from django.dispatch import Signal

from console.core.models import User

FIRST_USER = "admin"

#: Sent by `up` and `setup` with `is_first`, after migrating and before anything connects to a host.
starting = Signal()


def start() -> str | None:
    """Create the first user if there is none, and return their password, which is stored nowhere."""
    is_first = not User.objects.exists()
    starting.send(None, is_first=is_first)
    if not is_first:
        return None
    password = secrets.token_urlsafe(15)
    User.objects.create_superuser(FIRST_USER, password)
    return password
