from typing import Any

from django.core.management.base import BaseCommand

from console.core import worker


class Command(BaseCommand):
    help = "Run one worker replica, which makes the changes to machines and clusters. Run `setup` first."

    def handle(self, *args: Any, **options: Any) -> None:
        worker.serve()
