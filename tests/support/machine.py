"""What local hosts could leave behind on this machine."""

import os
import re
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from .waiting import eventually

HOST_PROGRAMS = ("systemd-nspawn", "kubelet", "slirp4netns")
# Counters that the kernel changes by itself, and the settings of interfaces, which come and go with them.
VOLATILE = re.compile(
    r"/(dentry-state|file-nr|inode-nr|inode-state|aio-nr|nr|ns_last_pid|nf_conntrack_count)$|/(random|quota)/|perf_event_max_sample_rate"
)


def sysctls():
    values = {}
    for folder, _, names in os.walk("/proc/sys"):
        for path in (Path(folder, name) for name in names):
            with suppress(OSError):
                if not VOLATILE.search(str(path)) and path.stat().st_mode & 0o444 and path.name != "stat_refresh":
                    values[str(path)] = path.read_text()
    return values


def traces():
    processes = [found for found in psutil.process_iter(["name", "status"]) if found.info["status"] != "zombie"]
    others = [process for process in processes if "chrom" not in process.info["name"]]
    return {
        "cgroups": _orphaned_cgroups(),
        "mounts": {line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()},
        "interfaces": {name for _, name in socket.if_nameindex()},
        "processes": {process.pid for process in processes if process.info["name"] in HOST_PROGRAMS},
        "namespaces": {_namespace(process.pid, kind) for process in others for kind in ("net", "mnt", "pid")},
    }


def _orphaned_cgroups():
    """Parallel test streams share one cgroup tree, so the cgroups of hosts that still exist are left out."""
    temporary = Path(tempfile.gettempdir())
    hosts = [*temporary.glob("moorage-*/hosts/*/"), *temporary.glob("moorage-*/home/hosts/*/")]
    in_use = tuple(f"/moorage-{host.name}" for host in hosts)
    cgroups = {folder for folder, _, _ in os.walk("/sys/fs/cgroup") if "moorage" in folder}
    return {folder for folder in cgroups if not any(name in folder for name in in_use)}


def _namespace(pid, kind):
    with suppress(OSError):
        return str(Path(f"/proc/{pid}/ns/{kind}").readlink())


def added_since(before):
    return {kind: new for kind, found in traces().items() if (new := found - before[kind] - {None})}


def assert_nothing_is_left(console, before):
    """`before` is what `traces` returned before the console's hosts were created."""
    assert console.host_folders() == []
    eventually(lambda: not added_since(before), 20, lambda: added_since(before))
