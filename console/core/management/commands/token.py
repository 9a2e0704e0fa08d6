from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from console.core.management.users import enabled_user
from console.core.models import Token
from console.core.resource import writes
from console.core.values.problems import Invalid

FLAGS = {"ttl_days": "--days", "project_name": "--project"}


class Command(BaseCommand):
    help = "Create an API token for a user, and print only the token. This works whether or not the console is running."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", help="the name of the user whose rights the token has")
        parser.add_argument(
            "--days", type=int, default=90, help="days until the token expires, up to 3650 (default: 90)"
        )
        parser.add_argument("--read-only", action="store_true", help="allow no changes, kubeconfigs or image pushes")
        parser.add_argument("--project", default="", help="limit the token to this project and its sub-projects")

    def handle(self, *args: Any, **options: Any) -> str:
        user = enabled_user(options["user"])
        token = Token(tenant=user.tenant, user=user, ttl_days=options["days"], description="From the command line")
        token.read_only, token.project_name = options["read_only"], options["project"]
        try:
            return writes.save(None, token).secret
        except Invalid as invalid:
            raise CommandError(" ".join(f"{FLAGS[error.field]}: {error}" for error in invalid.problems)) from None
