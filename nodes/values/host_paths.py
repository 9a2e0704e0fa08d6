"""Where Moorage keeps its files on a host."""

from typing import Literal

Authority = Literal["kubernetes", "etcd", "front-proxy"]

CONFIG = "/etc/moorage"
PKI = f"{CONFIG}/pki"


def authority_path(name: Authority) -> str:
    return f"{PKI}/{name}-ca.crt"
