import asyncio
from typing import Any

from django.core.management.base import BaseCommand

from clusters.watch import process


class Command(BaseCommand):
    help = "Follow every cluster's API server, and resend work that has come due."

    def handle(self, *args: Any, **options: Any) -> None:
        asyncio.run(process.serve())
