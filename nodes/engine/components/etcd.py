from clusters.pki import Request

from ..layout import Host, Layout
from .base import PKI, Component, authority_file, authority_path, service

CLIENT_PORT, PEER_PORT = 2379, 2380


def client_url(host: Host) -> str:
    return f"https://{host.internal_address}:{CLIENT_PORT}"


def _peer_url(host: Host) -> str:
    return f"https://{host.internal_address}:{PEER_PORT}"


def etcd(layout: Layout, host: Host) -> Component:
    binary = layout.binary("etcd", host)
    tls = {
        "cert-file": f"{PKI}/etcd.crt",
        "key-file": f"{PKI}/etcd.key",
        "trusted-ca-file": authority_path("etcd"),
        "client-cert-auth": "true",
    }
    flags = {
        "name": host.name,
        "data-dir": "/var/lib/etcd",
        "listen-client-urls": f"{client_url(host)},https://127.0.0.1:{CLIENT_PORT}",
        "advertise-client-urls": client_url(host),
        "listen-peer-urls": _peer_url(host),
        "initial-advertise-peer-urls": _peer_url(host),
        "initial-cluster": ",".join(f"{member.name}={_peer_url(member)}" for member in layout.etcd_members),
        "initial-cluster-token": layout.uid,
        "logger": "zap",
        "snapshot-count": 10000,
        **tls,
        **{f"peer-{name}": value for name, value in tls.items()},
    }
    # As a notify unit it counts as started only once it is part of a quorum.
    unit = service("etcd", binary, flags, "Type=notify", "TimeoutStartSec=90")
    request = Request(host.name, names=(host.internal_address, "127.0.0.1", "localhost"))
    return Component("etcd", unit | authority_file(layout, "etcd"), {f"{PKI}/etcd": ("etcd", request)}, (binary,))
