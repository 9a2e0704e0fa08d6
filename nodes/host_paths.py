"""Where Moorage keeps its files on a host."""

from typing import Literal

Authority = Literal["kubernetes", "etcd", "front-proxy"]

CONFIG = "/etc/moorage"
PKI = f"{CONFIG}/pki"
#: Holds a folder for each control-plane unit, with the files that the user gave it.
SERVICE_FILES = f"{CONFIG}/files"
#: Links to the release's containerd, ctr and runc. It comes first in the PATH of containerd and of every script.
BIN = "/opt/moorage/bin"
#: Holds what a host had before a takeover, and the script that gives it back.
TAKEOVER = "/var/lib/moorage-takeover"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def authority_path(name: Authority) -> str:
    return f"{PKI}/{name}-ca.crt"
