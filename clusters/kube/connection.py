"""How to reach and sign in to a cluster's API server."""

import hashlib
import ssl
import tempfile
from datetime import UTC, datetime
from typing import Any, Self
from urllib.parse import urlsplit

import jwt
from cryptography import x509
from pydantic import BaseModel, Field

from console.core.net.ssh import Hop


def url_host(host: str) -> str:
    """Puts an IPv6 address in brackets, as a URL needs it."""
    return f"[{host}]" if ":" in host else host


class Proxy(BaseModel, frozen=True):
    #: Without the user and the password, so that it can be shown.
    url: str
    user: str = Field("", repr=False)
    password: str = Field("", repr=False)


class Connection(BaseModel, frozen=True):
    server: str
    #: Other hosts that serve the same API on the same port.
    other_hosts: tuple[str, ...] = ()
    #: The bastion of each host that is reached through one.
    bastions: dict[str, Hop] = Field(default_factory=dict)
    proxy: Proxy | None = None
    tls_server_name: str = ""
    #: PEM. With none, the system's roots are trusted.
    ca: str = ""
    insecure: bool = False
    token: str = Field("", repr=False)
    certificate: str = ""
    key: str = Field("", repr=False)
    #: Whether a superuser supplied the addresses.
    trusted: bool = False
    #: Incremented when etcd's history is replaced, as by a restore, so that the watcher lists afresh.
    epoch: int = 0
    #: The load balancers' address. The console does not use it, and so does not depend on them.
    virtual_address: str = ""
    #: The URL of a balancer that is not Moorage's. The console does not use this either.
    public_url: str = ""

    @property
    def expires_at(self) -> datetime | None:
        """The credential's expiry, if it states one. With a token and a certificate, the later one counts."""
        expiries = []
        if self.token:
            expiries.append(_token_expiry(self.token))
        if self.certificate:
            expiries.append(_certificate_expiry(self.certificate))
        return max(filter(None, expiries), default=None) if all(expiries) else None

    @property
    def has_expired(self) -> bool:
        expires_at = self.expires_at
        return expires_at is not None and expires_at < datetime.now(UTC)

    @property
    def hosts(self) -> tuple[str, ...]:
        """The hosts of all API servers."""
        return (str(urlsplit(self.server).hostname), *self.other_hosts)

    def for_kubeconfig(self) -> Self:
        """Returns the connection for a user's kubeconfig: the load balancer, with the API servers as fallbacks."""
        url = urlsplit(self.server)
        server = f"https://{self.virtual_address}:{url.port}" if self.virtual_address else self.public_url
        if not server:
            return self
        others = self.hosts if urlsplit(server).port == url.port else ()
        return self.model_copy(update={"server": server, "other_hosts": others})

    def columns(self) -> dict[str, Any]:
        """Returns the Cluster columns that store this connection."""
        used_by_console = self.model_dump_json(exclude={"virtual_address", "public_url"})
        return {
            "stored_connection": self.model_dump_json(),
            "connection_digest": hashlib.sha256(used_by_console.encode()).hexdigest(),
            "api_endpoint": self.server,
            "ca_cert": self.ca,
        }

    def tls_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif self.ca:
            context.load_verify_locations(cadata=self.ca)
        else:
            context.load_default_certs()
        if self.certificate:
            # The ssl module reads keys only from a path; this file is in memory, and has no name.
            # Not memfd_create, which a Python that was built for old systems lacks, as conda's is.
            with tempfile.TemporaryFile("w", dir="/dev/shm") as pair:
                pair.write(f"{self.certificate}\n{self.key}")
                pair.flush()
                context.load_cert_chain(f"/proc/self/fd/{pair.fileno()}", password="")
        return context


def _token_expiry(token: str) -> datetime | None:
    try:
        return datetime.fromtimestamp(jwt.decode(token, options={"verify_signature": False})["exp"], UTC)
    except (jwt.PyJWTError, KeyError, ValueError, TypeError, OverflowError, OSError):
        return None  # not a JWT, or one that never expires


def _certificate_expiry(pem: str) -> datetime | None:
    try:
        return x509.load_pem_x509_certificate(pem.encode()).not_valid_after_utc
    except (ValueError, x509.InvalidVersion):
        return None
