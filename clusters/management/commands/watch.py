import asyncio
import sys
from typing import Any

from django.core.management.base import BaseCommand

from clusters.watch import process
from console.core.models.replicas import WATCH
from console.core.ops.replicas import presence


class Command(BaseCommand):
    help = "Follow every cluster's API server, and resend work that has come due."

    def handle(self, *args: Any, **options: Any) -> None:
        sys.setswitchinterval(0.001)  # a write waits this long after each query, while a chore's thread computes
        asyncio.run(process.serve(presence.join(WATCH)))
