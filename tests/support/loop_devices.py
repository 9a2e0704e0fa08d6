"""Small disks for local hosts, which must never fill or slow down the machine's own."""

import os
import subprocess
from contextlib import contextmanager

from nodes.drivers.local import privilege


def as_root(*command):
    return subprocess.run([*privilege.as_root(), *map(str, command)], check=True, capture_output=True, text=True).stdout


@contextmanager
def small_disk(host, folder, scratch, megabytes=8, inodes=200):
    """Mounts a new file system over one of the host's folders, and yields its device's number."""
    image = scratch / "disk.img"
    as_root("mkfs.ext4", "-q", "-m", 0, "-N", inodes, image, f"{megabytes}M")
    device = as_root("losetup", "--find", "--show", image).strip()
    number = os.stat(device).st_rdev  # noqa: PTH116
    try:
        host.run(f"mknod /dev/small b {os.major(number)} {os.minor(number)}; mount /dev/small {folder}")
        yield f"{os.major(number)}:{os.minor(number)}"
    finally:
        host.attempt(f"umount --lazy {folder}; rm -f /dev/small")
        as_root("losetup", "--detach", device)
