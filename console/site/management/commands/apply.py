from typing import Any

from django.core.management.base import CommandParser

from console.client.applying import Applier
from console.client.commands.options import DEFAULT_TIMEOUT
from console.client.commands.writing import seconds_for_apply
from console.client.waiting import Waiter
from console.site.discovery import READY_PHASES
from console.site.management.local_apply import ApplyingCommand


class Command(ApplyingCommand):
    help = (
        "Create or update the objects in files of manifests, an RKE cluster.yml or a kubeconfig, all or nothing. "
        "It works whether or not the console is running."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--dry-run", action="store_true", help="report what would happen, and save nothing")
        parser.add_argument("--diff", action="store_true", help="show each change as a diff")
        parser.add_argument("--wait", action="store_true", help="wait until the running console has made them ready")
        parser.add_argument("--timeout", metavar="DURATION", help=f"how long to wait (default: {DEFAULT_TIMEOUT})")

    def run(self, applier: Applier, flags: dict[str, Any]) -> None:
        seconds = seconds_for_apply(flags["timeout"], wait=flags["wait"], dry_run=flags["dry_run"])
        answer = applier.preview() if flags["dry_run"] else applier.apply()
        applier.show(answer, is_saved=not flags["dry_run"])
        if flags["wait"]:
            applier.wait(answer, Waiter(self.read, READY_PHASES, seconds, self.note), self.target_of)
