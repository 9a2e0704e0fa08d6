"""A call to the host API and its response, independent of the HTTP server."""

from dataclasses import dataclass, field
from typing import Self

import msgspec


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    #: From the host name in the TLS handshake (SNI).
    tenant_name: str
    address: str
    #: The client certificate, in DER. TLS has checked that the client holds its key.
    certificate: bytes | None
    #: From the header X-FabEdge-Cluster.
    cluster_name: str
    authorization: str = field(repr=False)
    body: bytes = field(repr=False)


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = b""
    content_type: str = "text/plain; charset=utf-8"

    @classmethod
    def text(cls, text: str, status: int = 200) -> Self:
        return cls(status, text.encode())

    @classmethod
    def json(cls, value: object) -> Self:
        return cls(200, msgspec.json.encode(value), "application/json")


class Refusal(Exception):
    """An error in plain text, which a member logs as it is when a report or a certificate request fails."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.response = Response.text(f"{message}\n", status)
