"""Checks that a host can join its cluster, and reports every problem before anything on the host is changed."""

import re
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from pathlib import Path

from clusters.values.addressing import Addressing
from console.core.outcomes import Failed
from nodes.binaries import releases
from nodes.ssh.shell import OWNER_FILE, Shell
from nodes.values.balancers import addresses
from nodes.values.balancers.addresses import AddressRequirements

SCRIPT = Path(__file__).with_name("survey.sh")
#: In `Needs.candidates`, this stands for the local address of the SSH connection, behind any NAT.
SSH_LOCAL_ADDRESS = "arrival"
UNINSTALL_FILE = "/etc/moorage/uninstall.sh"
PROGRAMS = ("ip", "bridge", "nft", "tar")
#: Needed too where the release does not bring them.
RUNTIME_PROGRAMS = ("containerd", "ctr")
# What kube-proxy's nftables mode needs.
MIN_KERNEL = (5, 13)
MAX_SKEW_SECONDS = 30
MIN_FREE_GIB = 2
TCP_PORTS = {
    "": {10248: "kubelet", 10249: "kube-proxy", 10250: "kubelet", 10256: "kube-proxy"},
    "etcd": {2379: "etcd", 2380: "etcd"},
    "controlplane": {6443: "API server", 10257: "controller manager", 10259: "scheduler"},
    "loadbalancer": {6443: "API server", addresses.SIDE_PORT: "HAProxy", addresses.HEALTH_PORT: "HAProxy"},
}
UDP_PORTS = {8472: "pod network"}


@dataclass(frozen=True)
class Requirements:
    """What the node and its cluster require of the host."""

    owner: str
    user: str
    roles: list[str]
    architectures: tuple[str, ...]
    addressing: Addressing
    #: The first of these that one of the host's interfaces has becomes its internal address.
    candidates: tuple[str, ...]
    demands: AddressRequirements = field(default_factory=AddressRequirements)
    #: Whether the host will take the ports of the default ingress.
    serves_ingress: bool = False


class HostReport(dict[str, str]):
    """The facts that the preflight script reported. One that it could not read is an empty string."""

    def __missing__(self, key: str) -> str:
        return ""

    @classmethod
    def parse(cls, output: str, started: float, ended: float) -> "HostReport":
        report = cls((key, value.strip()) for key, _, value in (line.partition("=") for line in output.splitlines()))
        # The host read its clock at some time during the command, so only what lies outside that span is skew.
        clock = int(report["clock"]) if report["clock"].isdecimal() else started
        report["skew"] = str(round(clock - min(max(clock, started), ended)))
        return report

    @property
    def usable_addresses(self) -> list[str]:
        return [ip for ip in dict.fromkeys(self["addresses"].split()) if not ip.startswith("127.")]

    def internal_address(self, needs: Requirements) -> str:
        wanted = (self[SSH_LOCAL_ADDRESS] if ip == SSH_LOCAL_ADDRESS else ip for ip in needs.candidates)
        return next((ip for ip in wanted if ip in self.usable_addresses), "")


async def inspect_host(shell: Shell, *, needs_runtime: bool = True) -> HostReport:
    await shell.session()
    programs = (*(RUNTIME_PROGRAMS if needs_runtime else ()), *PROGRAMS)
    values = f"programs={shlex.quote(' '.join(programs))} owner_file={OWNER_FILE}"
    started = time.time()
    output = await shell.run(f"{values}\n{SCRIPT.read_text()}", as_root=False)
    return HostReport.parse(output, started, time.time())


def require_fit(report: HostReport, needs: Requirements) -> None:
    problems = [problem for check in CHECKS for problem in check(report, needs)]
    if problems:
        topics = ", ".join(dict.fromkeys(topic for topic, _ in problems))
        lines = "\n".join(f"- {topic}: {text}" for topic, text in problems)
        raise Failed("HostUnfit", f"The host is not fit to join ({topics}). Nothing on it was changed.\n{lines}")


Problems = Iterator[tuple[str, str]]


def _system(report: HostReport, needs: Requirements) -> Problems:
    name = report["name"] or report["system"] or "This system"
    if report["system"] != "Linux" or not report["systemd"]:
        yield "OS", f"{name} is not Linux with systemd. Use Debian 12, Ubuntu 22.04, RHEL 9 or later."
    elif tuple(map(int, re.findall(r"\d+", report["kernel"])[:2])) < MIN_KERNEL:
        yield "OS", f"Its kernel is {report['kernel']}. Upgrade it to {'.'.join(map(str, MIN_KERNEL))} or later."
    if report["missing"] and not report["packager"]:
        yield "OS", f"{name} has neither apt nor dnf, and lacks these. Install them: {report['missing']}."
    architecture = releases.architecture_of(report["machine"])
    if architecture not in needs.architectures:
        remedy = (
            "Use another host, or give the cluster the releaseSource upstream" if architecture else "Use another host"
        )
        built_for = " and ".join(needs.architectures)
        yield "architecture", f"It is {report['machine']}, and the release is for {built_for}. {remedy}."


def _sudo(report: HostReport, needs: Requirements) -> Problems:
    if report["sudo"]:
        rule = f"{needs.user} ALL=(ALL) NOPASSWD: ALL"
        if "tty" in report["sudo"] and "password" not in report["sudo"]:
            rule = f"Defaults:{needs.user} !requiretty"
        remedy = f"Put `{rule}` in /etc/sudoers.d, or use root."
        yield "sudo", f"'{needs.user}' cannot use it ({report['sudo'][:120]}). {remedy}"


def _resources(report: HostReport, needs: Requirements) -> Problems:
    # A container's swap belongs to the outer machine, and there the kubelet is configured to tolerate it.
    if report["swap"] and not report["container"]:
        source = "remove the package that sets up zram" if "zram" in report["swap"] else "take it out of /etc/fstab"
        yield "swap", f"It is on ({report['swap']}). Run `swapoff -a`, and {source}."
    free = min((int(kib) for kib in report["free"].split() if kib.isdecimal()), default=None)
    if free is not None and free < MIN_FREE_GIB * 2**20:
        yield "disk", f"Only {free // 1024} MiB are free. Make room for {MIN_FREE_GIB} GiB in /var/lib and /opt."
    skew = int(report["skew"])
    if abs(skew) > MAX_SKEW_SECONDS:
        side = "ahead of" if skew > 0 else "behind"
        remedy = "Run `timedatectl set-ntp true` on whichever is wrong."
        yield "clock", f"It is {abs(skew)} s {side} the console's. {remedy}"


def _ports(report: HostReport, needs: Requirements) -> Problems:
    tcp = {port: use for role in ("", *needs.roles) for port, use in TCP_PORTS.get(role, {}).items()}
    if needs.serves_ingress:
        tcp |= dict.fromkeys((80, 443), "the default ingress, unless the cluster leaves that out")
    taken = [
        f"{protocol.upper()} {port} ({use})"
        for protocol, ports in (("tcp", tcp), ("udp", UDP_PORTS))
        for port, use in sorted(ports.items())
        if f"{port:04X}" in report[protocol].split()
    ]
    if taken:
        yield "ports", f"Something already listens on {', '.join(taken)}. Find it with `ss -lntup`, and stop it."


def _address(report: HostReport, needs: Requirements) -> Problems:
    address = report.internal_address(needs)
    if not address:
        has = ", ".join(report.usable_addresses)
        wanted = needs.candidates[0]
        yield "address", f"None of its interfaces has {wanted}. Give one of its own as the internal address: {has}."
    elif overlapping := needs.addressing.overlapping_range(IPv4Network(address)):
        yield "address", f"{address} is inside the cluster's {overlapping}. Give the cluster another range."


def _network_requirements(report: HostReport, needs: Requirements) -> Problems:
    address = report.internal_address(needs)
    if not address:
        return
    if outside := needs.demands.range_problem(address):
        yield "address", f"{outside} Use another host or internal address, or widen controlPlaneCidr."
    interface = next((cidr for cidr in report["interfaces"].split() if cidr.partition("/")[0] == address), "")
    if problem := needs.demands.virtual_address_problem(report["addresses"].split(), interface):
        yield "virtual address", f"{problem} Use another host, or change loadBalancerVip."


def _other_cluster(report: HostReport, needs: Requirements) -> Problems:
    uid, _, title = report["owner"].partition(" ")
    if uid not in ("", needs.owner):
        remedy = f"Delete that node or, if it is gone, run `sudo sh {UNINSTALL_FILE}`."
        yield "another Kubernetes", f"It is the Moorage node {title[:140]}. {remedy}"
    elif report["kubernetes"]:
        traces = ", ".join(report["kubernetes"].split())
        remedy = "Uninstall that, as with `kubeadm reset` or `rke remove`, and remove these. Or take its cluster over."
        yield "another Kubernetes", f"It has {traces}. {remedy}"
    elif report["occupied"] and not uid:
        folders = " and ".join(report["occupied"].split())
        yield "folders", f"Moorage would install into, and later remove, {folders}. Move what is there."


CHECKS = (_system, _sudo, _resources, _ports, _address, _network_requirements, _other_cluster)
