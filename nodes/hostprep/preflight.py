"""Finds all that stands between a host and its cluster, before anything on it is changed."""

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
from nodes.values.balancers.addresses import Demands

SCRIPT = Path(__file__).with_name("survey.sh")
#: Among the candidates: the address at which SSH arrives, behind any translation.
ARRIVAL = "arrival"
UNINSTALL_FILE = "/etc/moorage/uninstall.sh"
PROGRAMS = ("containerd", "ctr", "ip", "bridge", "nft", "tar")
# What kube-proxy's nftables mode needs.
OLDEST_KERNEL = (5, 13)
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
class Needs:
    """What the node and its cluster ask of the host."""

    owner: str
    user: str
    roles: list[str]
    architectures: tuple[str, ...]
    addressing: Addressing
    #: The first of these that is on one of its interfaces becomes its internal address.
    candidates: tuple[str, ...]
    demands: Demands = field(default_factory=Demands)


class Survey(dict[str, str]):
    """What the script found. A fact that it could not read is empty."""

    def __missing__(self, key: str) -> str:
        return ""

    @classmethod
    def parse(cls, output: str, started: float, ended: float) -> "Survey":
        found = cls((key, value.strip()) for key, _, value in (line.partition("=") for line in output.splitlines()))
        # The host read its clock at some time during the command, so only what lies outside that span is skew.
        clock = int(found["clock"]) if found["clock"].isdecimal() else started
        found["skew"] = str(round(clock - min(max(clock, started), ended)))
        return found

    def internal_address(self, needs: Needs) -> str:
        usable = [each for each in self["addresses"].split() if not each.startswith("127.")]
        wanted = (self[ARRIVAL] if each == ARRIVAL else each for each in needs.candidates)
        return next((each for each in wanted if each in usable), "")


async def survey(shell: Shell) -> Survey:
    await shell.session()
    values, started = f"programs={shlex.quote(' '.join(PROGRAMS))} owner_file={OWNER_FILE}", time.time()
    output = await shell.run(f"{values}\n{SCRIPT.read_text()}", as_root=False)
    return Survey.parse(output, started, time.time())


def require_fit(found: Survey, needs: Needs) -> None:
    problems = [problem for check in CHECKS for problem in check(found, needs)]
    if problems:
        topics = ", ".join(dict.fromkeys(topic for topic, _ in problems))
        lines = "\n".join(f"- {topic}: {text}" for topic, text in problems)
        raise Failed("HostUnfit", f"The host is not fit to join ({topics}). Nothing on it was changed.\n{lines}")


Problems = Iterator[tuple[str, str]]


def _system(found: Survey, needs: Needs) -> Problems:
    name = found["name"] or found["system"] or "This system"
    if found["system"] != "Linux" or not found["systemd"]:
        yield "OS", f"{name} is not Linux with systemd. Use Debian 12, Ubuntu 22.04, RHEL 9 or later."
    elif tuple(map(int, re.findall(r"\d+", found["kernel"])[:2])) < OLDEST_KERNEL:
        yield "OS", f"Its kernel is {found['kernel']}. Upgrade it to {'.'.join(map(str, OLDEST_KERNEL))} or later."
    if found["missing"] and not found["packager"]:
        yield "OS", f"{name} has neither apt nor dnf, and lacks these programs. Install them: {found['missing']}."
    if (architecture := releases.architecture_of(found["machine"])) not in needs.architectures:
        remedy = "Use another host" + ", or build with MOORAGE_RELEASES=upstream" * bool(architecture)
        built_for = " and ".join(needs.architectures)
        yield "architecture", f"It is {found['machine']}, and the release is for {built_for}. {remedy}."


def _sudo(found: Survey, needs: Needs) -> Problems:
    if found["sudo"]:
        rule = f"{needs.user} ALL=(ALL) NOPASSWD: ALL"
        if "tty" in found["sudo"] and "password" not in found["sudo"]:
            rule = f"Defaults:{needs.user} !requiretty"
        yield (
            "sudo",
            f"'{needs.user}' cannot use it ({found['sudo'][:120]}). Put `{rule}` in /etc/sudoers.d, or use root.",
        )


def _resources(found: Survey, needs: Needs) -> Problems:
    # A container's swap is its machine's, and there the kubelet is told to put up with it.
    if found["swap"] and not found["container"]:
        source = "remove the package that sets up zram" if "zram" in found["swap"] else "take it out of /etc/fstab"
        yield "swap", f"It is on ({found['swap']}). Run `swapoff -a`, and {source}."
    free = min((int(each) for each in found["free"].split() if each.isdecimal()), default=None)
    if free is not None and free < MIN_FREE_GIB * 2**20:
        yield "disk", f"Only {free // 1024} MiB are free. Make room for {MIN_FREE_GIB} GiB in /var/lib and /opt."
    if abs(skew := int(found["skew"])) > MAX_SKEW_SECONDS:
        side = "ahead of" if skew > 0 else "behind"
        yield (
            "clock",
            f"It is {abs(skew)} s {side} the console's. Run `timedatectl set-ntp true` on whichever is wrong.",
        )


def _ports(found: Survey, needs: Needs) -> Problems:
    tcp = {port: use for role in ("", *needs.roles) for port, use in TCP_PORTS.get(role, {}).items()}
    taken = [
        f"{protocol.upper()} {port} ({use})"
        for protocol, ports in (("tcp", tcp), ("udp", UDP_PORTS))
        for port, use in sorted(ports.items())
        if f"{port:04X}" in found[protocol].split()
    ]
    if taken:
        yield "ports", f"Something already listens on {', '.join(taken)}. Find it with `ss -lntup`, and stop it."


def _address(found: Survey, needs: Needs) -> Problems:
    if not (address := found.internal_address(needs)):
        has = ", ".join(dict.fromkeys(each for each in found["addresses"].split() if not each.startswith("127.")))
        wanted = needs.candidates[0]
        yield "address", f"None of its interfaces has {wanted}. Give one of its own as the internal address: {has}."
    elif overlapping := needs.addressing.range_over(IPv4Network(address)):
        yield "address", f"{address} is inside the cluster's {overlapping}. Give the cluster another range."


def _place(found: Survey, needs: Needs) -> Problems:
    if not (address := found.internal_address(needs)):
        return
    if outside := needs.demands.against_range(address):
        yield "address", f"{outside} Use another host or internal address, or widen controlPlaneCidr."
    interface = next((each for each in found["interfaces"].split() if each.partition("/")[0] == address), "")
    if obstacle := needs.demands.against_virtual_address(found["addresses"].split(), interface):
        yield "virtual address", f"{obstacle} Use another host, or change loadBalancerVip."


def _other_cluster(found: Survey, needs: Needs) -> Problems:
    uid, _, title = found["owner"].partition(" ")
    if uid not in ("", needs.owner):
        remedy = f"Delete that node or, if it is gone, run `sudo sh {UNINSTALL_FILE}`."
        yield "another Kubernetes", f"It is the Moorage node {title[:140]}. {remedy}"
    elif found["kubernetes"]:
        traces = ", ".join(found["kubernetes"].split())
        yield (
            "another Kubernetes",
            f"It has {traces}. Uninstall that, as with `kubeadm reset` or `rke remove`, and remove these.",
        )
    elif found["occupied"] and not uid:
        folders = " and ".join(found["occupied"].split())
        yield "folders", f"Moorage would install into, and later remove, {folders}. Move what is there."


CHECKS = (_system, _sudo, _resources, _ports, _address, _place, _other_cluster)
