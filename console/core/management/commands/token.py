from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from console.core import writes
from console.core.management.users import enabled_user
from console.core.models import Token
from console.core.problems import Invalid


class Command(BaseCommand):
    help = "Print a new API token for a user, alone, on standard output."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--days", type=int, default=90, help="how long it is valid (default: 90)")

    def handle(self, *args: Any, **options: Any) -> str:
        user = enabled_user(options["user"])
        token = Token(tenant=user.tenant, user=user, ttl_days=options["days"], description="From the command line")
        try:
            return writes.save(None, token).secret
        except Invalid as invalid:
            raise CommandError(f"--days: {invalid}") from None
