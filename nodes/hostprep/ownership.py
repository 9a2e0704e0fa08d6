"""Marks a host that can outlive its node as owned by that node, and cleans it when the node is removed."""

import shlex
from pathlib import Path

from console.core.outcomes import Failed
from nodes.binaries.releases import CNI_FOLDER, CNI_PLUGINS
from nodes.host_paths import authority_path
from nodes.ssh import authority
from nodes.ssh.shell import OWNER_FILE, READ_OWNER, Shell

from .preflight import UNINSTALL_FILE

UNINSTALL = Path(__file__).with_name("uninstall.sh")
UNINSTALL_SECONDS = 600
# The engine replaces these CNI plug-ins with its own, and the uninstall script puts the originals back.
BACK_UP_PLUGINS = f"""
for plugin in {" ".join(CNI_PLUGINS)}; do
    [ -e {CNI_FOLDER}/$plugin ] || continue
    mkdir -p /opt/moorage/cni-before
    cp -a {CNI_FOLDER}/$plugin /opt/moorage/cni-before/
done
"""


async def claim(shell: Shell, owner: str, title: str) -> None:
    """Mark the host atomically, so that of two nodes which claim it at once, only one succeeds."""
    script = f"""
    mkdir -p {Path(OWNER_FILE).parent}
    (set -C; echo {shlex.quote(f"{owner} {title}")} > {OWNER_FILE}) 2>/dev/null || true
    owner=$({READ_OWNER})
    if [ "$owner" = {shlex.quote(owner)} ]; then
        cat > {UNINSTALL_FILE}
        {BACK_UP_PLUGINS}
    fi
    echo "$owner"
    """
    if (await shell.run(script, [UNINSTALL.read_bytes()])).strip() != owner:
        raise Failed("HostUnfit", "Another node has just taken this host.")


async def release(shell: Shell, owner: str, cluster_authority: str = "") -> bool:
    """Uninstall from the host if the node still owns it, and return whether it did.

    A host that was set up before it needed a mark is recognised by trusting a certificate of `cluster_authority`.
    """
    mark = (await shell.run(READ_OWNER)).strip()
    if not mark and cluster_authority:
        trusted = await shell.run(f"cat {authority_path('kubernetes')} 2>/dev/null || true")
        mark = owner if _certificates_in(trusted) & _certificates_in(cluster_authority) else ""
    if mark != owner:
        return False
    await shell.run(authority.DISTRUST)
    await shell.run(UNINSTALL.read_text(), seconds=UNINSTALL_SECONDS)
    return True


def _certificates_in(pem: str) -> set[str]:
    return set(map(str.strip, pem.split("-----END CERTIFICATE-----"))) - {""}
