"""A call and its answer, whichever server carries them."""

from dataclasses import dataclass, field
from typing import Self

import msgspec


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    #: From the name that was dialled.
    tenant_name: str
    address: str
    #: The client's, in DER. TLS has checked that the client holds its key.
    certificate: bytes | None
    #: What the header X-FabEdge-Cluster says.
    cluster_name: str
    authorization: str = field(repr=False)
    body: bytes = field(repr=False)


@dataclass(frozen=True)
class Answer:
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
    """Always a plain sentence. A member's GETs ignore the status, and would read JSON as an empty mesh."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.answer = Answer.text(f"{message}\n", status)
