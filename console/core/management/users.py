"""Looks up the user that a command names."""

from django.core.management.base import CommandError
from django.db import ProgrammingError

from console.core.models import User
from console.core.values.problems import no_such
from console.environment import command_name


def named_user(name: str) -> User:
    try:
        return User.objects.get_by_natural_key(name)
    except User.DoesNotExist:
        raise CommandError(no_such("user", name)) from None
    except ProgrammingError:
        raise CommandError(f"This console has not been set up. Run `{command_name()} up` first.") from None


def enabled_user(name: str) -> User:
    user = named_user(name)
    if not user.is_active:
        raise CommandError(f"The user '{user}' is disabled.")
    return user
