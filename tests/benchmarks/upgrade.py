"""The longest gaps that two clients see during an upgrade, beside those on the same cluster at rest."""

import sys
import time

from nodes.drivers.local import privilege
from tests.support import upgrade
from tests.support.console import Console

from .report import check_target, show

REST_SECONDS = 30
TARGET_SECONDS = 5
CLIENTS = ("writes to the API", "calls to a Service")


def once():
    with Console(quiet=True) as console:
        kubectl = upgrade.build(console)
        with upgrade.traffic(console, kubectl) as resting:
            time.sleep(REST_SECONDS)
        started = time.monotonic()
        with upgrade.traffic(console, kubectl) as clients:
            upgrade.roll_out(console, 1200, kubernetesVersion=upgrade.NEW)
        return resting, clients, time.monotonic() - started, len(clients[0].lost())


def measure(runs):
    if obstacle := privilege.why_unavailable():
        sys.exit(obstacle)
    resting, clients, seconds, lost = zip(*(once() for _ in range(runs)), strict=True)
    show(f"Upgrading six nodes from {upgrade.OLD} to {upgrade.NEW}", seconds)
    show("Acknowledged writes", [len(writer.written) for writer, _ in clients], "")
    check_target("Acknowledged writes that were lost", sum(lost), 0)
    for number, title in enumerate(CLIENTS):
        show(f"Baseline: longest gap in {title}, at rest", [run[number].longest_gap for run in resting])
        gaps = [run[number].longest_gap for run in clients]
        show(f"Longest gap in {title}", gaps)
        check_target(f"Longest gap in {title} in s", max(gaps), TARGET_SECONDS)
