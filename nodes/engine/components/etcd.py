from collections.abc import Mapping

from clusters.pki.certificates import Request
from nodes.engine.topology.layout import Host, Layout
from nodes.values.host_paths import PKI, authority_path

from .base import Component, authority_file, service

CLIENT_PORT = 2379
PEER_PORT = 2380
DATA = "/var/lib/etcd"


def client_url(host: Host) -> str:
    return f"https://{host.internal_address}:{CLIENT_PORT}"


def peer_url(address: str) -> str:
    return f"https://{address}:{PEER_PORT}"


def initial_flags(layout: Layout) -> dict[str, str]:
    """Return the initial members' bootstrap flags, which etcd reads only at its first start. See `Node.etcd_seed`."""
    return bootstrap_flags({member.name: member.internal_address for member in layout.etcd_members})


def joining_flags(addresses: Mapping[str, str]) -> dict[str, str]:
    return bootstrap_flags(addresses) | {"initial-cluster-state": "existing"}


def bootstrap_flags(addresses: Mapping[str, str]) -> dict[str, str]:
    return {"initial-cluster": ",".join(f"{name}={peer_url(address)}" for name, address in addresses.items())}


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
        "data-dir": DATA,
        "listen-client-urls": f"{client_url(host)},https://127.0.0.1:{CLIENT_PORT}",
        "advertise-client-urls": client_url(host),
        "listen-peer-urls": peer_url(host.internal_address),
        "initial-advertise-peer-urls": peer_url(host.internal_address),
        **dict(sorted((host.etcd_seed or initial_flags(layout)).items())),
        "initial-cluster-token": layout.uid,
        "logger": "zap",
        "snapshot-count": 10000,
        **tls,
        **{f"peer-{name}": value for name, value in tls.items()},
    }
    # As a notify unit it counts as started only once it is part of a quorum.
    unit = service(layout, "etcd", binary, flags, "Type=notify", "TimeoutStartSec=90")
    request = Request(host.name, names=(host.internal_address, "127.0.0.1", "localhost"))
    return Component("etcd", unit | authority_file(layout, "etcd"), {f"{PKI}/etcd": ("etcd", request)}, (binary,))
