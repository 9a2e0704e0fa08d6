"""One host: a folder on disk and, while it has power, a systemd-nspawn container."""

import json
import os
import subprocess
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path

from . import cgroups, network, system
from .image import USER
from .system import HostError

# The mounts and the network belong to this script's namespaces, so they end with the host.
# It waits for a line on standard input, by which time it has its cgroups and its eth0.
BOOT = """
set -e
echo unshared
read -r _
exec </dev/null >&2
mkdir -p /run/systemd/nspawn
mount -t tmpfs tmpfs /run/systemd/nspawn
mount --bind "$1" lower
mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work root
exec systemd-nspawn --quiet --boot --register=no --keep-unit --capability=all --console=passive \
    --resolv-conf=off --timezone=off --link-journal=no --directory=root --machine="$2" --hostname="$3" \
    --network-namespace-path=/proc/$$/ns/net --bind="$4:/var/lib/containerd" --bind-ro=/dev/kmsg
"""
NSPAWN_ENVIRONMENT = {"SYSTEMD_NSPAWN_API_VFS_WRITABLE": "network", "SYSTEMD_SECCOMP": "0"}
SLIRP_RESOLVER = "10.0.2.3"


@dataclass
class Host:
    folder: Path
    hostname: str
    address: str
    image: str
    route_out: bool
    has_disk: bool = False
    cgroups: list[str] = field(default_factory=list)
    process: str = ""
    router_process: str = ""

    @classmethod
    def load(cls, folder: Path) -> "Host | None":
        try:
            return cls(folder, **json.loads((folder / "host.json").read_text()))
        except FileNotFoundError:
            return None

    def save(self) -> None:
        record = {key: value for key, value in asdict(self).items() if key != "folder"}
        partial = self.folder / "host.partial"
        partial.write_text(json.dumps(record))
        partial.replace(self.folder / "host.json")

    @property
    def name(self) -> str:
        return f"moorage-{self.folder.name}"

    @property
    def bridge(self) -> network.Bridge:
        return network.Bridge.of(self.address, self.folder.parent)

    @property
    def is_running(self) -> bool:
        return system.is_alive(self.process)

    @property
    def was_stopped_by_reboot(self) -> bool:
        return bool(self.process) and not self.process.endswith(system.boot_id())

    def make_disk(self, authorized_key: str, host_key: str) -> None:
        for name in ("lower", "upper", "work", "root", "containerd"):
            (self.folder / name).mkdir(exist_ok=True)
        files = {
            "etc/hostname": self.hostname,
            "etc/hosts": f"127.0.0.1 localhost\n{self.address} {self.hostname}",
            "etc/machine-id": uuid.uuid4().hex,
            "etc/resolv.conf": f"nameserver {SLIRP_RESOLVER}" if self.route_out else "",
            f"etc/ssh/authorized_keys/{USER}": authorized_key,
            "etc/ssh/ssh_host_ed25519_key": host_key.strip(),
        }
        for name, text in files.items():
            path = self.folder / "upper" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600 if name.endswith("_key") else 0o644)
            path.write_text(text + "\n")
        self.has_disk = True
        self.save()

    def start(self) -> None:
        if self.is_running:
            return
        if not Path(self.image).is_dir():
            raise HostError(f"This host's base image, {self.image}, is gone. Delete the node to replace it.")
        self.stop()
        # Everything is recorded before it is created, so that `stop` can clean up after an interruption.
        paths = cgroups.paths_for(self.name)
        self.cgroups = [str(path) for path in paths]
        self.save()
        with self._launch() as launcher:
            assert launcher.stdin and launcher.stdout
            if not launcher.stdout.readline():
                raise HostError(f"The host could not get its namespaces: {self.boot_log()}")
            cgroups.enter(paths, launcher.pid)
            self.bridge.connect(launcher.pid, self.address)
            if self.route_out:
                self._start_router(launcher.pid)
            self.process = system.identify(launcher.pid)
            self.save()
            launcher.stdin.write(b"go\n")
            launcher.returncode = 0  # it outlives this program, so leaving the block must not wait for it

    def stop(self) -> None:
        """Cut the power."""
        system.kill(self.router_process)
        cgroups.destroy([Path(path) for path in self.cgroups])
        network.disconnect(self.address)
        self.cgroups, self.process, self.router_process = [], "", ""
        self.save()

    def boot_log(self) -> str:
        log = self.folder / "boot.log"
        return log.read_text(errors="replace")[-1500:].strip() if log.exists() else ""

    def _launch(self) -> "subprocess.Popen[bytes]":
        state = str(self.folder / "containerd").replace("\\", "\\\\").replace(":", "\\:")
        # From a file, since newer versions of systemd-run expand each `$` in a command line.
        (self.folder / "boot.sh").write_text(BOOT)
        script = ["sh", "boot.sh", self.image, self.name, self.hostname, state]
        with (self.folder / "boot.log").open("wb") as log:
            return subprocess.Popen(
                [*cgroups.launcher(self.name), "unshare", "--mount", "--net", *script],
                cwd=self.folder,
                env={"PATH": os.environ["PATH"], **NSPAWN_ENVIRONMENT},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )

    def _start_router(self, pid: int) -> None:
        """Translate addresses in user space, which needs no forwarding or firewall rule on the machine."""
        ready, signal_end = os.pipe()
        options = ["--configure", "--disable-host-loopback", f"--ready-fd={signal_end}"]
        with (self.folder / "boot.log").open("ab") as log:
            router = subprocess.Popen(
                ["slirp4netns", *options, str(pid), "out0"],
                pass_fds=[signal_end],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )
        os.close(signal_end)
        self.router_process = system.identify(router.pid)
        self.save()
        if not os.read(ready, 1):
            raise HostError(f"slirp4netns could not give the host a route out: {self.boot_log()}")
