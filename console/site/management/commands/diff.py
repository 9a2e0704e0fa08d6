import sys
from typing import Any

from console.client.applying import Applier, changes_in
from console.client.errors import DRIFT
from console.site.management.local_apply import ApplyingCommand


class Command(ApplyingCommand):
    help = (
        "Show what `apply` would change, and exit with 1 if that is anything. "
        "It works whether or not the console is running."
    )
    failure_code = DRIFT + 1

    def run(self, applier: Applier, flags: dict[str, Any]) -> None:
        answer = applier.preview()
        applier.show(answer, is_saved=False, only_changes=True)
        if changes_in(answer):
            sys.exit(DRIFT)
