from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import ProgrammingError

from console.core import writes
from console.core.models import Token, User
from console.core.problems import Invalid, no_such
from console.environment import command_name


class Command(BaseCommand):
    help = "Print a new API token for a user, alone, on standard output."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--days", type=int, default=90, help="how long it is valid (default: 90)")

    def handle(self, *args: Any, **options: Any) -> str:
        try:
            user = User.objects.get_by_natural_key(options["user"])
        except User.DoesNotExist:
            raise CommandError(no_such("user", options["user"])) from None
        except ProgrammingError:
            raise CommandError(f"This console has not been set up. Run `{command_name()} up` first.") from None
        if not user.is_active:
            raise CommandError(f"The user '{user}' is disabled.")
        token = Token(tenant=user.tenant, user=user, ttl_days=options["days"], description="From the command line")
        try:
            return writes.save(None, token).secret
        except Invalid as invalid:
            raise CommandError(f"--days: {invalid}") from None
