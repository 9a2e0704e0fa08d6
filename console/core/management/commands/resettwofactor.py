from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from console.core.auth import twofactor
from console.core.management.users import named_user
from console.core.values.problems import Conflict


class Command(BaseCommand):
    help = (
        "Remove a user's authenticator and recovery codes, so that their password alone signs them in. "
        "This works whether or not the console is running."
    )
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", help="the user's name")

    def handle(self, *args: Any, **options: Any) -> str:
        user = named_user(options["user"])
        try:
            twofactor.reset(None, user)
        except Conflict as refusal:
            raise CommandError(str(refusal)) from None
        return f"{user} now signs in with a password alone."
