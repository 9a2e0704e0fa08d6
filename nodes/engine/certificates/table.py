"""A cluster's certificates, soonest to expire first."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from cryptography import x509
from django.utils import timezone
from pydantic import BaseModel

from clusters.models import Cluster
from console.core.values.conditions import Condition
from nodes.engine.topology.keys import ClusterKeys
from nodes.models import Node

VALID = "CertificatesValid"
RENEW_BEFORE = timedelta(days=30)


class Seen(BaseModel):
    name: str
    #: Both empty for those that the console keeps.
    node: str = ""
    unit: str = ""
    #: "served", "file" or "console".
    source: str
    serial: str = ""
    #: Long past, for one that cannot be read.
    not_after: datetime = datetime.fromtimestamp(0, UTC)
    #: Its unit serves it, and its file holds another.
    is_stale: bool = False

    @classmethod
    def of(cls, certificate: x509.Certificate | None, **place: Any) -> Self:
        if certificate is None:
            return cls(**place)
        return cls(serial=f"{certificate.serial_number:x}", not_after=certificate.not_valid_after_utc, **place)

    @property
    def state(self) -> str:
        left = self.not_after - timezone.now()
        return "Valid" if left > RENEW_BEFORE else "Expiring" if left > timedelta() else "Expired"

    def __str__(self) -> str:
        fate = f"{'expired' if self.state == 'Expired' else 'expires'} on {self.not_after:%Y-%m-%d}"
        return f"{self.name} on {self.node or 'the console'} {fate if self.serial else 'cannot be read'}"


def of_node(node: Node) -> list[Seen]:
    return [Seen.model_validate({**each, "node": node.name}) for each in node.certificates]


def of_console(keys: ClusterKeys) -> list[Seen]:
    pairs = {"console": keys.console, **{f"{name}-ca": pair for name, pair in keys.authorities.items()}}
    return [
        Seen.of(x509.load_pem_x509_certificate(pair.certificate.encode()), name=name, source="console")
        for name, pair in pairs.items()
    ]


def whole(cluster: Cluster, nodes: Iterable[Node]) -> list[Seen]:
    if not cluster.is_built:
        return []
    own = of_console(ClusterKeys.model_validate_json(cluster.provider_secrets))
    rows = [*(each for node in nodes if not node.deleted_at for each in of_node(node)), *own]
    return sorted(rows, key=lambda each: (each.not_after.date(), each.node, each.name))


def condition(rows: list[Seen]) -> Condition:
    if not (due := [each for each in rows if each.state != "Valid"]):
        return Condition(VALID, True, "Valid", f"The first expires on {rows[0].not_after:%Y-%m-%d}.")
    more = f"; and {len(due) - 5} more" if due[5:] else ""
    return Condition(VALID, False, due[0].state, f"The certificate {'; '.join(map(str, due[:5]))}{more}.")
