"""Installs from the host's own packages what a release lacks."""

from functools import partial

from console.core.outcomes import Failed
from nodes.engine.components import proxy_settings, user_flags
from nodes.engine.install.build import Build, HostJob
from nodes.hostprep import packages
from nodes.hostprep.preflight import RUNTIME_PROGRAMS
from nodes.values.releases.versions import version_tuple

#: Before this version, portmap has no nftables back end, or one that also takes the traffic for other addresses.
CNI_WITHOUT_IPTABLES = (1, 9)


async def provide_containerd(build: Build, job: HostJob) -> None:
    names = dict.fromkeys(("apt", "dnf"), ("containerd",))
    await packages.require(job.installer.shell, names, RUNTIME_PROGRAMS, partial(build.log, job=job))


async def provide_iptables(build: Build, job: HostJob) -> None:
    """If only host ports depend on it, a host that cannot install it still joins. The cluster check reports that."""
    layout = build.node_layout(job)
    if job.is_joining and (programs := proxy_settings.programs(user_flags.of(layout.config.services.kubeproxy))):
        names = {"apt": programs, "dnf": ("iptables-nft", *programs[1:])}
        await packages.require(job.installer.shell, names, programs, partial(build.log, job=job))
    elif job.is_joining and version_tuple(layout.release.origin.cni) < CNI_WITHOUT_IPTABLES:
        names = {"apt": ("iptables",), "dnf": ("iptables-nft",)}
        try:
            await packages.require(job.installer.shell, names, ["iptables"], partial(build.log, job=job))
        except Failed as failure:
            await build.log(f"Host ports will not work here. {failure.message.splitlines()[0]}", job)
