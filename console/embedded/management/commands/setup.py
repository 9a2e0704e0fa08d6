from typing import Any

from django.core.management.base import BaseCommand

from console.core.ops.bootstrap import FIRST_USER
from console.embedded.preparation import prepare


class Command(BaseCommand):
    help = (
        "Migrate the database and create the first user, as `up` does. Run it once for each release or change of "
        "settings, before you start `web`, `worker`, `watch` and `edge` separately."
    )
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> str:
        if password := prepare():
            return f"The database is ready. {FIRST_USER}'s password, shown only now: {password}"
        return "The database is ready."
