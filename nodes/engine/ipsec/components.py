"""What a node of a linked cluster runs: routes on each, and strongSwan on those that end tunnels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from clusters.edge.endpoints import IKE_PORT
from clusters.edge.links import TunnelEndpoint
from nodes.engine.components import network
from nodes.engine.components.base import RESTARTS, Component, digest_of, environment_file, unit_file
from nodes.values.host_paths import CONFIG

from .plan import Duty, merged

ROUTES, DAEMON, KEEPER = "moorage-routes", "moorage-ipsec", "moorage-tunnels"
FOLDER = f"{CONFIG}/links"
# AppArmor lets strongSwan read only below its own folders.
SWANCTL, DAEMON_SETTINGS = "/etc/swanctl/moorage", "/etc/strongswan.d/moorage/strongswan.conf"
ENCAPSULATED_PORT = 4500
MAX_ADDRESSES_DIALLED = 5
PROGRAMS = ("charon-systemd", "swanctl")
PACKAGES = {
    "apt": ("charon-systemd", "strongswan-swanctl", "libstrongswan-standard-plugins", "libcharon-extra-plugins"),
    "dnf": ("strongswan", "strongswan-libipsec"),
}

# ESP runs in user space, which needs nothing of the kernel but a TUN device. A silent peer is given up on in 16 s.
DAEMON_TEXT = """charon {
    load = random nonce openssl! sha1 sha2 hmac kdf pem pkcs1 pkcs8 x509 revocation constraints pubkey \
kernel-libipsec! kernel-netlink socket-default vici
    retransmit_timeout = 1.5
    retransmit_base = 1.4
    retransmit_tries = 4
}
charon-systemd {
    journal {
        default = 0
    }
}
"""
# The second of each list of proposals is for FabEdge's members. The range lets a peer dial from behind NAT.
CONNECTION = """    {name} {{
        version = 2
        remote_addrs = {address}, 0.0.0.0/0
        local_port = {local_port}
        remote_port = {peer.port}
        proposals = aes256gcm16-prfsha384-x25519, aes128-sha256-x25519
        mobike = no
        unique = replace
        dpd_delay = 5s
        local {{
            auth = pubkey
            id = "{own.id}"
            certs = own.pem
        }}
        remote {{
            auth = pubkey
            id = "{peer.id}"
            cacerts = mesh.pem
        }}
        children {{
            {tunnel} {{
                local_ts = {own_ranges}
                remote_ts = {peer_ranges}
                esp_proposals = aes128gcm16-x25519, aes128gcm16, aes128-sha256
            }}
        }}
    }}
"""
TAKE_KEY = f"""
install -D -m 600 {FOLDER}/key.pem {SWANCTL}/private/own.pem
rm {FOLDER}/key.pem
"""


@dataclass(frozen=True)
class Trust:
    authority: str
    revocation_list: str
    #: How many certificates of each name are revoked.
    revocations: Mapping[str, int]

    def tunnel(self, own: TunnelEndpoint, peer: TunnelEndpoint) -> str:
        """Its name in strongSwan. A tunnel whose name is gone is cut, so this covers all that must cut it."""
        return "t" + digest_of(own.id, own.subnets, peer.id, peer.subnets, self.revocations.get(peer.name, 0))[:12]


def for_duty(duty: Duty, trust: Trust, certificate: str) -> dict[str, Component]:
    gateway = (_daemon(), _keeper(duty, trust, certificate)) if duty.is_gateway else ()
    return {component.unit: component for component in (_routes(duty), *gateway)}


def with_key(keeper: Component, key: str) -> Component:
    """The key is kept on the host alone, so it goes with a new certificate and is no part of the digest."""
    return replace(keeper, files={**keeper.files, f"{FOLDER}/key.pem": key}, preparation=TAKE_KEY)


def script(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def _routes(duty: Duty) -> Component:
    values = {
        "source": str(duty.member.address),
        "gateway": str(duty.gateway.address) if duty.gateway and not duty.is_gateway else "",
        "own": _joined(merged(duty.own.subnets), " "),
        "linked": _joined(duty.linked_ranges, " "),
    }
    start = ("Type=oneshot", "RemainAfterExit=yes", f"ExecStart=/bin/sh {FOLDER}/routes.sh")
    files = unit_file(ROUTES, "Routes to linked clusters", [f"After={network.UNIT}.service"], *start)
    files |= {f"{FOLDER}/{name}": script(name) for name in ("routes.sh", "remove.sh")}
    return Component(ROUTES, files | {f"{FOLDER}/routes.env": environment_file(values)})


def _daemon() -> Component:
    start = ("Type=notify", f"Environment=STRONGSWAN_CONF={DAEMON_SETTINGS}", "ExecStart=/usr/sbin/charon-systemd")
    files = unit_file(DAEMON, "strongSwan", [f"After={ROUTES}.service"], *start, *RESTARTS)
    return Component(DAEMON, files | {DAEMON_SETTINGS: DAEMON_TEXT})


def _keeper(duty: Duty, trust: Trust, certificate: str) -> Component:
    """strongSwan dials only a connection's first address, so a peer has a connection for each."""
    own, connections = duty.own, {}
    for peer in duty.peers:
        for address in peer.public_addresses[:MAX_ADDRESSES_DIALLED]:
            tunnel = trust.tunnel(own, peer)
            name = f"{tunnel}-{digest_of(address, peer.port)[:6]}"
            connections[name] = CONNECTION.format(
                name=name,
                tunnel=tunnel,
                address=address,
                local_port=IKE_PORT if peer.port == IKE_PORT else ENCAPSULATED_PORT,
                own=own,
                peer=peer,
                own_ranges=_joined(merged(own.subnets), ", "),
                peer_ranges=_joined(merged(peer.subnets), ", "),
            )
    values = {
        "connections": " ".join(connections),
        # ESP in user space wants an address of the host's in each of its ranges. No pod or Service gets the last.
        "anchors": _joined((each.broadcast_address for each in merged(own.subnets)), " "),
    }
    start = (f"ExecStart=/bin/sh {FOLDER}/keeper.sh", f"RuntimeDirectory={KEEPER}", *RESTARTS)
    files = unit_file(KEEPER, "Tunnels to linked clusters", [f"After={DAEMON}.service"], *start) | {
        f"{FOLDER}/keeper.sh": script("keeper.sh"),
        f"{FOLDER}/keeper.env": environment_file(values),
        f"{SWANCTL}/swanctl.conf": f"connections {{\n{''.join(connections.values())}}}\n",
        f"{SWANCTL}/x509/own.pem": certificate,
        f"{SWANCTL}/x509ca/mesh.pem": trust.authority,
        f"{SWANCTL}/x509crl/mesh.pem": trust.revocation_list,
    }
    return Component(KEEPER, files)


def _joined(values: Iterable[object], separator: str) -> str:
    return separator.join(map(str, values))
