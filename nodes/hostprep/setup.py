"""Prepares a host that answers SSH for the engine: the preflight, the ownership mark, and packages."""

from typing import Any

from asgiref.sync import sync_to_async

from clusters.values.addressing import Addressing
from console.core.outcomes import Wait
from console.core.reconcile.run import Run
from console.core.resource import writes
from nodes.binaries import releases
from nodes.models import Node
from nodes.ssh import authority
from nodes.ssh.shell import Shell

from . import ownership, packages, preflight

# Until cloud-init ends, the machine may still be growing its disk, adding its network or installing packages.
AWAIT_CLOUD_INIT = "! command -v cloud-init >/dev/null || timeout 600 cloud-init status --wait >/dev/null 2>&1 || true"


def prepare(node: Node, run: Run) -> None:
    template = node.template_snapshot or {}
    needs = preflight.Requirements(
        owner=str(node.uid),
        user=node.ssh_user,
        roles=node.roles,
        architectures=releases.architectures(node.cluster),
        addressing=Addressing.of(node.cluster.rke),
        candidates=_candidates(node),
        demands=node.demands,
    )
    hop, title = node.hop, f"{node.cluster}/{node}"
    needs_mark = node.is_own_host or node.driver.may_leave_machine
    log, write = sync_to_async(run.log), sync_to_async(write_unless_edited)

    async def work() -> None:
        with Shell(hop) as shell:
            if not node.is_own_host:
                await shell.run(AWAIT_CLOUD_INIT, seconds=620, as_root=False)
            report = await preflight.inspect_host(shell)
            preflight.require_fit(report, needs)
            await write(node, run, internal_address=report.internal_address(needs), host_claimed=node.is_own_host)
            if node.is_own_host:
                await log("The preflight found no problem")
            if needs_mark:
                await ownership.claim(shell, needs.owner, title)
            if report["firewall"]:
                await log(f"{report['firewall']} is on. It must let in the other nodes, their pods and the console")
            url, version = template.get("engineInstallURL", ""), template.get("dockerVersion", "")
            await packages.ensure(shell, report, log, url=url, version=version, trusted=node.trusted)
            if public_key := template.get("authCertificateAuthority"):
                await shell.run(authority.TRUST, [f"{public_key}\n".encode()])

    run.call(work)


def write_unless_edited(node: Node, run: Run, **columns: Any) -> None:
    """Write what was learnt about a host, unless the node was edited meanwhile and may now name another host."""
    with writes.editing(None, node) as current:
        if current.generation != node.generation:
            raise Wait("Edited", "Reading the node's new settings.", seconds=0)
        run.write(**columns)


def _candidates(node: Node) -> tuple[str, ...]:
    if node.is_own_host:
        configured = node.own_host.internal_address
        return (configured,) if configured else (node.address, preflight.SSH_LOCAL_ADDRESS)
    # Some drivers know only a floating address.
    may_detect = (node.template_snapshot or {}).get("useInternalIpAddress", True)
    return (node.internal_address, preflight.SSH_LOCAL_ADDRESS) if may_detect else (node.address,)
