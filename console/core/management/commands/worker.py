from typing import Any

from django.core.management.base import BaseCommand

from console.core import worker


class Command(BaseCommand):
    help = "Run the Celery worker, which makes every change to a machine or a cluster."

    def handle(self, *args: Any, **options: Any) -> None:
        worker.serve()
