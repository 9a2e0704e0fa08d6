"""What local hosts could leave behind on this machine."""

import os
import re
import socket
from contextlib import suppress
from pathlib import Path

import psutil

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
    hosts = [each for each in psutil.process_iter(["name", "status"]) if each.info["status"] != "zombie"]
    return {
        "cgroups": {folder for folder, _, _ in os.walk("/sys/fs/cgroup") if "moorage" in folder},
        "mounts": {line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()},
        "interfaces": {name for _, name in socket.if_nameindex()},
        "processes": {each.pid for each in hosts if each.info["name"] in ("systemd-nspawn", "kubelet", "slirp4netns")},
        "namespaces": {
            _namespace(each.pid, kind) for each in hosts for kind in ("net", "mnt", "pid") if not _is_browser(each)
        },
    }


def _is_browser(process):
    return "chrom" in process.info["name"]


def _namespace(pid, kind):
    with suppress(OSError):
        return str(Path(f"/proc/{pid}/ns/{kind}").readlink())


def added_since(before):
    return {kind: new for kind, found in traces().items() if (new := found - before[kind] - {None})}
