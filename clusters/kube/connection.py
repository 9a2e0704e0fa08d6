"""How to reach and sign in to a cluster's API server."""

import hashlib
import os
import ssl
from datetime import UTC, datetime
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from console.core.net.ssh import Hop

from . import expiry


def in_url(host: str) -> str:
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
    #: For each host that is reached through one.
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
    #: Raised when the cluster's history is replaced, as by a restore.
    epoch: int = 0
    #: The load balancers' address. The console does not use it, and so does not depend on them.
    virtual_address: str = ""

    @property
    def expires_at(self) -> datetime | None:
        return expiry.of(self.token, self.certificate)

    @property
    def has_expired(self) -> bool:
        return bool((end := self.expires_at) and end < datetime.now(UTC))

    def for_people(self) -> Self:
        """Through the load balancers where there are any, with the API servers themselves to fall back on."""
        if not self.virtual_address:
            return self
        url = urlsplit(self.server)
        server, others = f"https://{self.virtual_address}:{url.port}", (url.hostname, *self.other_hosts)
        return self.model_copy(update={"server": server, "other_hosts": others})

    def columns(self) -> dict[str, Any]:
        """This connection, as a cluster stores it."""
        dialled = self.model_dump_json(exclude={"virtual_address"})
        return {
            "stored_connection": self.model_dump_json(),
            "connection_digest": hashlib.sha256(dialled.encode()).hexdigest(),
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
            # The ssl module reads keys only from a path; this one is in memory.
            with os.fdopen(os.memfd_create("client"), "w") as pair:
                pair.write(f"{self.certificate}\n{self.key}")
                pair.flush()
                context.load_cert_chain(f"/proc/self/fd/{pair.fileno()}", password="")
        return context
