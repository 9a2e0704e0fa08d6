from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from console.embedded.supervisor import Stopped, running_console


class Command(BaseCommand):
    help = (
        "Start the whole console, with its private servers, and migrate the database. The first start creates the "
        "user `admin` and prints the password. Ctrl-C or SIGTERM stops the console; its clusters keep running."
    )
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            with running_console(settings.MOORAGE) as console:
                print(f"\nMoorage is ready.\n\n{console.how_to_sign_in()}\nCtrl-C stops it.", flush=True)
                console.supervise()
        except Stopped:
            print("\nMoorage has stopped. Its clusters keep running.")
