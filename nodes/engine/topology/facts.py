"""What the engine needs to know about a host before it can plan for it."""

from ipaddress import ip_address, ip_interface
from typing import Any

from pydantic import BaseModel, Field

from console.core.outcomes import Failed
from nodes.binaries import releases
from nodes.host_paths import SYSTEM_PATH
from nodes.ssh.shell import Shell
from nodes.values.releases.versions import first_version_in
from nodes.values.runtime.settings import InheritedRuntime

SCRIPT = r"""
fact() { printf '%s=%s\n' "$1" "$2"; }
fact architecture "$(uname -m)"
fact container "$(systemd-detect-virt --container --quiet && echo yes || true)"
fact cgroup "$(stat -f -c %T /sys/fs/cgroup)"
fact capabilities "$(sed -n 's/^CapEff:\s*//p' /proc/self/status)"
fact memory "$(sed -nE 's/^MemTotal:\s*([0-9]+).*/\1/p' /proc/meminfo)"
fact containerd "$(command -v containerd || true)"
fact containerd_version "$(containerd --version 2>/dev/null || true)"
# The host's own settings name no pause image where they disable CRI, as those of Docker's package do.
settings() { containerd config dump || true; containerd config default || true; }
fact pause "$(settings 2>/dev/null | sed -nE "s/^\s*sandbox(_image)? = [\"'](.+)[\"']/\2/p" | head -n 1)"
device=$(ip -o -4 address show to "$address/32" | cut -d ' ' -f 2 | head -n 1)
fact mtu "$(cat "/sys/class/net/$device/mtu" 2>/dev/null || true)"
fact device "$device"
fact interface "$(ip -o -4 address show to "$address/32" | tr -s ' ' | cut -d ' ' -f 4 | head -n 1)"
fact primary "$(ip -o -4 address show dev "$device" primary 2>/dev/null | tr -s ' ' | cut -d ' ' -f 4 | xargs)"
fact mac "$(cat "/sys/class/net/$device/address" 2>/dev/null || true)"
resolv=/run/systemd/resolve/resolv.conf
[ -e $resolv ] || resolv=/etc/resolv.conf
fact resolv "$resolv"
fact nameservers "$(sed -n 's/^nameserver\s*//p' $resolv 2>/dev/null | tr '\n' ' ')"
"""
CAP_SYS_RESOURCE = 1 << 24
#: A folder of Moorage's own, because containerd uses whichever file sorts first, and others write to the usual one.
CNI_SETTINGS = "/etc/moorage/cni"


class Facts(BaseModel, frozen=True):
    #: True if the host is a container, and so does not control its kernel or its disk.
    shares_kernel: bool
    cgroup_v2: bool
    can_lower_oom_score: bool
    containerd: str
    pause_image: str
    mtu: int
    resolv_conf: str
    nameservers: tuple[str, ...]
    # The defaults are for hosts that were inspected before these were recorded.
    architecture: str = "amd64"
    cni_folder: str = "/etc/cni/net.d"
    #: The network device that has the internal address, that address in CIDR form, and the device's MAC.
    device: str = ""
    interface: str = ""
    mac: str = ""
    memory_mib: int = 0
    containerd_version: str = ""
    #: The address that the host's connections come from, where the internal address is a second one in its subnet.
    source_address: str = ""
    #: The settings that a host had when it was taken over, and that are not its whole cluster's.
    kubelet: dict[str, Any] = Field(default_factory=dict)
    runtime: InheritedRuntime | None = None

    @property
    def cgroup_driver(self) -> str:
        return str(self.kubelet.get("cgroupDriver") or ("systemd" if self.cgroup_v2 else "cgroupfs"))


async def gather(shell: Shell, address: str, architectures: tuple[str, ...]) -> Facts:
    return parse(await shell.run(f"address={ip_address(address)} PATH={SYSTEM_PATH}\n{SCRIPT}"), address, architectures)


def parse(output: str, address: str, architectures: tuple[str, ...]) -> Facts:
    values = {key: value.strip() for key, _, value in (line.partition("=") for line in output.splitlines())}
    architecture = releases.architecture_of(values["architecture"])
    built_for = " and ".join(architectures)
    # The preflight has checked these, but the release and the address may have changed since.
    problems = []
    if architecture not in architectures:
        problems.append(f"It is {values['architecture']}, and the release is built for {built_for}.")
    if not values["mtu"]:
        problems.append(f"None of its interfaces has the address {address}.")
    if problems:
        raise Failed("HostUnfit", " ".join(problems))
    return Facts(
        shares_kernel=bool(values["container"]),
        cgroup_v2=values["cgroup"] == "cgroup2fs",
        can_lower_oom_score=bool(int(values["capabilities"], 16) & CAP_SYS_RESOURCE),
        containerd=values["containerd"],
        pause_image=values["pause"],
        mtu=int(values["mtu"]),
        resolv_conf=values["resolv"],
        nameservers=tuple(filter(_pods_can_reach, values["nameservers"].split())),
        architecture=architecture,
        cni_folder=CNI_SETTINGS,
        memory_mib=int(values.get("memory") or 0) // 1024,
        containerd_version=first_version_in(values.get("containerd_version", "")),
        source_address=_source_address(address, values.get("primary", "").split()),
        **{key: values.get(key, "") for key in ("device", "interface", "mac")},
    )


def _source_address(address: str, primary: list[str]) -> str:
    interfaces = (interface for interface in map(ip_interface, primary) if ip_address(address) in interface.network)
    source = next((str(interface.ip) for interface in interfaces), address)
    return "" if source == address else source


def _pods_can_reach(nameserver: str) -> bool:
    try:
        return ip_address(nameserver).version == 4 and not ip_address(nameserver).is_loopback
    except ValueError:
        return False
