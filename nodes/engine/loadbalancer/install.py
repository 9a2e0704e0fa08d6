"""The install phase that starts HAProxy and keepalived."""

import shlex
from functools import partial
from ipaddress import IPv4Interface

from asgiref.sync import sync_to_async

from console.core.outcomes import Retry
from console.core.resource.queue import wake
from nodes.engine.components.balancer import ALIVE, HAPROXY, KEEPALIVED, KEEPALIVED_SETTINGS
from nodes.engine.install.build import Build, HostJob
from nodes.hostprep import packages
from nodes.ssh.shell import CommandFailed
from nodes.values.balancers import addresses
from nodes.values.balancers.record import VIRTUAL_ADDRESS

UNITS = (HAPROXY, KEEPALIVED, VIRTUAL_ADDRESS)
START_SECONDS = 60
# Prints the MAC of whatever has the address. The datagram only makes the kernel send an ARP request.
WHO_HAS = f"""
! grep -qsF " $address/32 " {KEEPALIVED_SETTINGS} || exit 0
[ -z "$(ip -o -4 address show to "$address/32")" ] || {{ echo "this host"; exit 0; }}
ip neighbour flush to "$address" dev "$device"
bash -c "echo > /dev/udp/$address/9" || true
sleep 1
ip neighbour show to "$address" dev "$device" | sed -nE 's/.*lladdr ([0-9a-f:]+).*/\\1/p'
"""


async def start_balancers(build: Build) -> None:
    """New load balancers start last, because one that hears from no peer takes the address."""
    jobs = build.jobs_needing(*UNITS)
    for are_new in (False, True):
        batch = [job for job in jobs if (KEEPALIVED not in job.node.applied) is are_new]
        await build.for_each_host(batch, partial(_start, build))
    if jobs:
        await sync_to_async(build.save_connection)()


async def _start(build: Build, job: HostJob) -> None:
    assert job.plan
    installer, log = job.installer, partial(build.log, job=job)

    async def answers() -> bool:
        try:
            await installer.shell.run(f"timeout 3 bash {ALIVE}")
        except CommandFailed:
            return False
        return True

    if job.needs(VIRTUAL_ADDRESS):
        await _require_free(build, job)
        for name in ("haproxy", "keepalived"):
            by_packager = dict.fromkeys(("apt", "dnf"), (name,))
            await packages.require(installer.shell, by_packager, [name], log, services=[f"{name}.service"])
    for unit in job.needs(HAPROXY, KEEPALIVED):
        verb = "Reloaded" if unit in job.node.applied else "Started"
        await installer.install([job.plan.components[unit]], build.layout.keys)
        if unit == HAPROXY:
            await installer.wait_for(unit, "answer", answers, START_SECONDS)
        await installer.require_steady([unit])
        await log(f"{verb} {unit}")
        await build.record_applied(job, unit)
    await build.record_applied(job, *job.needs(VIRTUAL_ADDRESS))
    await sync_to_async(wake)(job.node)


async def _require_free(build: Build, job: HostJob) -> None:
    """Raises Retry, since Failed would halt the node, and the fix is to give the cluster another address."""
    address, host = build.layout.virtual_address, job.host
    assert address
    if problem := addresses.subnet_problem(address, IPv4Interface(host.facts.interface)):
        raise Retry("AddressOffSubnet", problem)
    script = f"address={address} device={shlex.quote(host.facts.device)}\n{WHO_HAS}"
    mac = (await job.installer.shell.run(script)).strip()
    if mac and mac not in (peer.facts.mac for peer in build.layout.hosts if peer.load_balancer):
        remedy = "Free it, or give the cluster another virtual address."
        raise Retry("AddressInUse", f"{address} is in use by {mac[:40]}. {remedy}")
