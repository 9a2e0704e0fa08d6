"""What one examination of a healthy host costs the console and the host, and what that comes to for 5,000 hosts."""

import os
import sys
import time

from nodes.drivers.local import privilege
from tests.support.console import CONTROL, Console
from tests.support.waiting import eventually

from .report import show
from .watching import cpu_percent

FLEET = 5000
#: The most that the console makes by itself.
PER_SECOND = 1
ROUNDS = 15
# Of the sessions that sshd has seen end: the fields cutime and cstime.
SESSION_TICKS = "cut -d ' ' -f 16,17 /proc/$(systemctl show -p MainPID --value ssh)/stat"
MAKE_DUE = "UPDATE nodes_hosthealth SET due_at = now(); UPDATE nodes_node SET due_at = now()"
PENDING = "SELECT FROM nodes_hosthealth WHERE due_at <= now()"


def session_seconds(hosts):
    return sum(int(ticks) for host in hosts for ticks in host.run(SESSION_TICKS).split()) / os.sysconf("SC_CLK_TCK")


def measure(runs):
    if obstacle := privilege.why_unavailable():
        sys.exit(obstacle)
    with Console(quiet=True, MOORAGE_HOST_CHECK_SECONDS="86400") as console, console.start().database() as database:
        console.build_cluster("c", {"control": CONTROL, "web": {"quantity": 2}})
        hosts = [console.host("c", name) for name in console.nodes("c")]
        count, seconds = ROUNDS * len(hosts), ROUNDS * len(hosts) / PER_SECOND

        def examine():
            for _ in range(ROUNDS):
                database.execute(MAKE_DUE)
                time.sleep(seconds / ROUNDS)
                eventually(lambda: not database.execute(PENDING).rowcount)

        time.sleep(30)
        idle, busy, on_hosts = [], [], []
        for _ in range(runs):
            idle.append(cpu_percent(console, lambda: time.sleep(seconds)))
            before = session_seconds(hosts)
            busy.append(cpu_percent(console, examine))
            on_hosts.append(1000 * (session_seconds(hosts) - before) / count)
    added = [after - before for before, after in zip(idle, busy, strict=True)]
    show("Baseline: the console with no examination, share of one core", idle, "%")
    each = show("The console's CPU for one examination", [10 * percent / PER_SECOND for percent in added], "ms")
    show("The host's CPU for one, with its SSH login", on_hosts, "ms")
    show(f"{FLEET:,} hosts at {PER_SECOND} a second, share of one core", added, "%")
    show("Each is then examined every", [FLEET / PER_SECOND / 60], "min")
    show(f"{FLEET:,} hosts each minute would take, of one core", [FLEET / 60 * each / 10], "%")
