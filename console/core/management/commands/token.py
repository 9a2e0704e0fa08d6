from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from console.core.management.users import enabled_user
from console.core.models import Token
from console.core.resource import writes
from console.core.values.problems import Invalid

FLAGS = {"ttl_days": "--days", "project_name": "--project"}


class Command(BaseCommand):
    help = "Print a new API token for a user, alone, on standard output."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--days", type=int, default=90, help="how long it is valid (default: 90)")
        parser.add_argument("--read-only", action="store_true", help="it changes nothing")
        parser.add_argument("--project", default="", help="it reaches only this project and those below it")

    def handle(self, *args: Any, **options: Any) -> str:
        user = enabled_user(options["user"])
        token = Token(tenant=user.tenant, user=user, ttl_days=options["days"], description="From the command line")
        token.read_only, token.project_name = options["read_only"], options["project"]
        try:
            return writes.save(None, token).secret
        except Invalid as invalid:
            raise CommandError(" ".join(f"{FLAGS[each.field]}: {each}" for each in invalid.problems)) from None
