"""Marks a host of the user's own as one node's, and gives it back clean."""

import shlex
from pathlib import Path

from console.core.reconcile.outcomes import Failed

from ..engine.ssh import Shell
from .preflight import OWNER_FILE, UNINSTALL_FILE

UNINSTALL = Path(__file__).with_name("uninstall.sh")
UNINSTALL_SECONDS = 600
READ_OWNER = f"cut -d ' ' -f 1 {OWNER_FILE} 2>/dev/null || true"


async def claim(shell: Shell, owner: str, title: str) -> None:
    """Of two nodes that name the same host at once, one gets it."""
    script = f"""
    mkdir -p {Path(OWNER_FILE).parent}
    (set -C; echo {shlex.quote(f"{owner} {title}")} > {OWNER_FILE}) 2>/dev/null || true
    owner=$({READ_OWNER})
    [ "$owner" != {shlex.quote(owner)} ] || cat > {UNINSTALL_FILE}
    echo "$owner"
    """
    if (await shell.run(script, [UNINSTALL.read_bytes()])).strip() != owner:
        raise Failed("HostUnfit", "Another node has just taken this host.")


async def release(shell: Shell, owner: str) -> bool:
    """Whether the host was the node's. One that has since been reinstalled, or given to another, is left alone."""
    if (await shell.run(READ_OWNER)).strip() != owner:
        return False
    await shell.run(UNINSTALL.read_text(), seconds=UNINSTALL_SECONDS)
    return True
