import asyncio
import sys
from typing import Any

from django.core.management.base import BaseCommand

from clusters.watch import process
from console.core.models.replicas import WATCH
from console.core.ops.replicas import presence


class Command(BaseCommand):
    help = "Watch every cluster's API server, and resend work that has come due."

    def handle(self, *args: Any, **options: Any) -> None:
        sys.setswitchinterval(0.001)  # how long a busy periodic task can delay a write after each query
        asyncio.run(process.serve(presence.join(WATCH)))
