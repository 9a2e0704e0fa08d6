from getpass import getpass
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from console.core.management.users import named_user
from console.core.resource import writes
from console.core.values.problems import Invalid


class Command(BaseCommand):
    """Replaces Django's command, which saves the row directly and would leave no audit entry."""

    help = "Set a user's password, which it asks for twice. This works whether or not the console is running."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", help="the user's name")

    def handle(self, *args: Any, **options: Any) -> str:
        user = named_user(options["user"])
        try:
            password, again = getpass("Password: "), getpass("Password (again): ")
        except EOFError:
            raise CommandError("No password was given.") from None
        if not password or password != again:
            raise CommandError("The two passwords differ." if password else "No password was given.")
        try:
            writes.edit(None, user, lambda current: setattr(current, "new_password", password))
        except Invalid as invalid:
            raise CommandError(str(invalid)) from None
        return f"Password changed successfully for user '{user}'"
