from typing import Any

from django.core.management.base import BaseCommand

from console.core.ops.bootstrap import FIRST_USER
from console.embedded.preparation import prepare


class Command(BaseCommand):
    help = "Migrate and create the first user, as `up` does, for processes that are started one by one."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> str:
        password = prepare()
        return "The database is ready." + (f" {FIRST_USER}'s password, shown only now: {password}" if password else "")
