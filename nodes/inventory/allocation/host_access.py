"""Gives a node access to its host over SSH, and wipes the host when the node releases it."""

import shlex
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from console.core.net import ssh
from console.core.outcomes import Failed
from nodes.hostprep import ownership
from nodes.ssh.shell import Shell

FIND_KEYS_FILE = Path(__file__).with_name("keys_file.sh").read_text()
REMOVE_KEYS = """
[ ! -f "$file" ] || sed -i --follow-symlinks "/ $mark\\$/d" "$file"
"""
ADD_KEYS = """
[ -n "$file" ] || { echo "Its sshd reads no file of authorized keys, so the node's key cannot be added." >&2; exit 1; }
case $file in "$home"/*) owner=$user mode=700 ;; *) owner=root mode=755 ;; esac
[ -d "${file%/*}" ] || install -d -o "$owner" -m $mode "${file%/*}"
[ -e "$file" ] || install -o "$owner" -m 644 /dev/null "$file"
[ -z "$(tail -c 1 "$file")" ] || echo >> "$file"
sed "s/\\$/ $mark/" >> "$file"
! command -v restorecon >/dev/null || restorecon "${file%/*}" "$file"
"""


@asynccontextmanager
async def signed_in(hop: ssh.Hop) -> AsyncIterator[Shell]:
    with Shell(hop) as shell:
        try:
            await shell.session()
        except Failed as failure:
            if failure.reason != ssh.HOST_KEY_CHANGED:
                raise
            remedy = "If you know why, edit the host and give the new fingerprint."
            raise Failed(failure.reason, f"{failure.__cause__} {remedy}") from None
        yield shell


async def grant(hop: ssh.Hop, node: uuid.UUID, title: str, public_keys: Sequence[str]) -> None:
    """Mark the host and authorize the node's own key, so that the inventory's never travels with a cluster."""
    async with signed_in(hop) as shell:
        await ownership.claim(shell, str(node), title)
        lines = "".join(f"{key}\n" for key in public_keys)
        await shell.run(_keys_script(hop, node, REMOVE_KEYS + ADD_KEYS), [lines.encode()])


async def wipe(hop: ssh.Hop, node: uuid.UUID) -> None:
    """Remove the node's keys, and also Kubernetes if the host is still marked as the node's."""
    async with signed_in(hop) as shell:
        await shell.run(_keys_script(hop, node, REMOVE_KEYS))
        await ownership.release(shell, str(node))


def _keys_script(hop: ssh.Hop, node: uuid.UUID, script: str) -> str:
    return f"user={shlex.quote(hop.user)} mark=moorage-{node}\n{FIND_KEYS_FILE}{script}"
