"""Reads the journal of one of the units that Moorage runs on a host."""

import shlex

from asgiref.sync import async_to_sync

from console.core.models import AuditEntry, User
from console.core.outcomes import Outcome
from console.core.resource import writes
from console.core.values.problems import Conflict, Invalid, Problem
from nodes.engine.health.actions import require_host
from nodes.models import Node
from nodes.ssh.shell import Shell

DEFAULT_UNIT = "kubelet"
DEFAULT_LINES = 1000
MAX_LINES = 10_000
MAX_BYTES = 16 << 20
READ_SECONDS = 30


def units_of(node: Node) -> list[str]:
    """Raises Conflict if its host cannot be used."""
    return sorted(
        {DEFAULT_UNIT, *require_host(node).whole_manifest.units}, key=lambda unit: (unit != DEFAULT_UNIT, unit)
    )


def command(unit: str, lines: int, *options: str) -> str:
    return shlex.join(
        ["journalctl", f"--unit={unit}", f"--lines={lines}", "--output=short-iso", "--no-hostname", *options]
    )


def read(actor: User, node: Node, unit: str = DEFAULT_UNIT, lines: int = DEFAULT_LINES) -> str:
    writes.require_change(actor, node)
    if unit not in (units := units_of(node)):
        raise Invalid(Problem("unit", f"Choose one of {', '.join(units)}."))
    AuditEntry.record(node, "JournalRead", f"Read the log of {unit}", actor=actor)
    hop = node.hop

    async def fetch() -> str:
        with Shell(hop) as shell:
            return await shell.read(f"{command(unit, lines)} | tail -c {MAX_BYTES}", MAX_BYTES, READ_SECONDS)

    try:
        return async_to_sync(fetch)()
    except Outcome as outcome:
        raise Conflict(outcome.message) from None
