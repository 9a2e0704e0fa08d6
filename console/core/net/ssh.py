"""Opens SSH connections, directly or through a bastion. Each hop has its own login key and pinned host key."""

import asyncio
from typing import Any
from weakref import WeakKeyDictionary

import asyncssh
from pydantic import BaseModel, Field

from . import addresses

CONNECT_SECONDS = 10
UNREACHABLE = "HostUnreachable"
HOST_KEY_CHANGED = "HostKeyChanged"
LOGIN_REFUSED = "LoginRefused"
# AES-GCM first: with hardware support it copies binaries several times faster than ChaCha20.
CIPHERS = "^aes128-gcm@openssh.com,aes256-gcm@openssh.com"
HOST_KEY_ALGORITHMS = (
    *("ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"),
    *("rsa-sha2-512", "rsa-sha2-256"),
)
#: Concurrent handshakes with bastions. Above ten, sshd drops some.
MAX_HANDSHAKES = 8
_handshakes: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


class Hop(BaseModel, frozen=True):
    """How to reach and sign in to one host over SSH."""

    address: str
    port: int = 22
    user: str
    key: str = Field(repr=False)
    certificate: str = ""
    #: The pinned public key. Without it and without a fingerprint, any key is accepted, as on first contact.
    host_key: str = ""
    #: The host key's fingerprint as a user gave it. It takes precedence over the pinned key.
    fingerprint: str = ""
    #: Whether a superuser supplied the address.
    trusted: bool = False
    #: The bastion.
    via: "Hop | None" = None
    #: A node's uid. Commands are refused on a host whose ownership mark names another node.
    owner: str = Field("", exclude=True)
    #: Whether commands are also refused on a host that has no ownership mark.
    is_marked: bool = Field(False, exclude=True)

    def __str__(self) -> str:
        return self.address if self.port == 22 else f"{self.address} port {self.port}"


class SshError(OSError):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Session:
    def __init__(self, connection: asyncssh.SSHClientConnection, bastion: "Session | None") -> None:
        self.connection, self.bastion = connection, bastion

    @property
    def host_key(self) -> str:
        key = self.connection.get_server_host_key()
        assert key
        return public_text(key)

    def close(self) -> None:
        self.connection.abort()
        if self.bastion:
            self.bastion.close()


def new_key() -> str:
    return asyncssh.generate_private_key("ssh-ed25519").export_private_key().decode()


def load_key(text: str) -> asyncssh.SSHKey:
    """Loads a private key that Moorage stored. It was validated then, so the slow RSA check is skipped."""
    return asyncssh.import_private_key(text, unsafe_skip_rsa_key_validation=True)


def public_text(key: asyncssh.SSHKey) -> str:
    return " ".join(key.export_public_key().decode().split()[:2])


def fingerprint(public_key: str) -> str:
    return asyncssh.import_public_key(public_key).get_fingerprint()


async def connect(hop: Hop, *, is_bastion: bool = False) -> Session:
    """Raises SshError."""
    bastion = None
    if hop.via:
        async with _handshakes.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(MAX_HANDSHAKES)):
            bastion = await connect(hop.via, is_bastion=True)
    try:
        return Session(await _connect_hop(hop, f"the bastion {hop}" if is_bastion else str(hop), bastion), bastion)
    except BaseException:
        if bastion:
            bastion.close()
        raise


class _Client(asyncssh.SSHClient):
    """Accepts the host key with the expected fingerprint, or any key if none is expected."""

    def __init__(self, expected: str) -> None:
        self.expected = expected
        self.presented = ""

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        self.presented = key.get_fingerprint()
        return self.expected in ("", self.presented)


async def _connect_hop(hop: Hop, name: str, bastion: Session | None) -> asyncssh.SSHClientConnection:
    client = _Client(hop.fingerprint)
    if hop.host_key and not hop.fingerprint:
        client.expected = fingerprint(hop.host_key)
    try:
        address = hop.address
        if not bastion:  # otherwise the bastion resolves the address and connects to it
            [address, *_] = await addresses.resolve(hop.address, hop.port, trusted=hop.trusted)
        return await asyncssh.connect(
            address,
            hop.port,
            tunnel=bastion.connection if bastion else None,
            username=hop.user,
            client_keys=_identities(hop),
            client_factory=lambda: client,
            known_hosts=([], [], []),
            server_host_key_algs=_host_key_algorithms(hop),
            # Use none of the console's own identities: no ~/.ssh, no agent, no Kerberos.
            config=None,
            agent_path=None,
            gss_host=None,
            x509_trusted_certs=None,
            preferred_auth="publickey",
            encryption_algs=CIPHERS,
            compression_algs=None,
            connect_timeout=CONNECT_SECONDS,
            keepalive_interval=5,
        )
    except addresses.AddressRefused as refusal:
        raise SshError("AddressRefused", str(refusal)) from None
    except asyncssh.HostKeyNotVerifiable:
        changed = f"The host key of {name} is {client.presented}, and the pinned one is {client.expected}."
        raise SshError(HOST_KEY_CHANGED, f"{changed} Moorage did not sign in.") from None
    except asyncssh.PermissionDenied:
        offered = f"the key {load_key(hop.key).get_fingerprint()}"
        if hop.certificate:
            offered += " and its certificate"
        raise SshError(LOGIN_REFUSED, f"The user '{hop.user}' on {name} does not accept {offered}.") from None
    except (asyncssh.Error, OSError) as error:
        route = f" through the bastion {hop.via}" if hop.via else ""
        raise SshError(UNREACHABLE, f"SSH to {name}{route} failed: {addresses.describe_error(error)}.") from error


def _identities(hop: Hop) -> list[Any]:
    key = load_key(hop.key)
    return [(key, asyncssh.import_certificate(hop.certificate))] if hop.certificate else [key]


def _host_key_algorithms(hop: Hop) -> list[str]:
    """Prefers the pinned key's algorithms, so that a host with several keys presents the pinned one."""
    pinned = asyncssh.import_public_key(hop.host_key).sig_algorithms if hop.host_key else ()
    return sorted(HOST_KEY_ALGORITHMS, key=lambda name: name.encode() not in pinned)
