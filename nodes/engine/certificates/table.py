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


class CertificateInfo(BaseModel):
    name: str
    #: Both are empty for the certificates that the console holds.
    node: str = ""
    unit: str = ""
    #: "served", "file" or "console".
    source: str
    serial: str = ""
    #: The epoch, and so expired, if the certificate cannot be read.
    not_after: datetime = datetime.fromtimestamp(0, UTC)
    #: True if the unit still serves this certificate although its file holds a newer one.
    is_stale: bool = False

    @classmethod
    def of(cls, certificate: x509.Certificate | None, **fields: Any) -> Self:
        if certificate is None:
            return cls(**fields)
        return cls(serial=f"{certificate.serial_number:x}", not_after=certificate.not_valid_after_utc, **fields)

    @property
    def state(self) -> str:
        left = self.not_after - timezone.now()
        if left > RENEW_BEFORE:
            return "Valid"
        return "Expiring" if left > timedelta() else "Expired"

    def __str__(self) -> str:
        expiry = f"{'expired' if self.state == 'Expired' else 'expires'} on {self.not_after:%Y-%m-%d}"
        return f"{self.name} on {self.node or 'the console'} {expiry if self.serial else 'cannot be read'}"


def of_node(node: Node) -> list[CertificateInfo]:
    return [CertificateInfo.model_validate({**row, "node": node.name}) for row in node.certificates]


def of_console(keys: ClusterKeys) -> list[CertificateInfo]:
    pairs = {"console": keys.console, **{f"{name}-ca": pair for name, pair in keys.authorities.items()}}
    return [
        CertificateInfo.of(x509.load_pem_x509_certificate(pair.certificate.encode()), name=name, source="console")
        for name, pair in pairs.items()
    ]


def of_cluster(cluster: Cluster, nodes: Iterable[Node]) -> list[CertificateInfo]:
    if not cluster.is_built:
        return []
    on_console = of_console(ClusterKeys.of(cluster))
    rows = [*(row for node in nodes if not node.deleted_at for row in of_node(node)), *on_console]
    return sorted(rows, key=lambda row: (row.not_after.date(), row.node, row.name))


def condition(rows: list[CertificateInfo]) -> Condition:
    due = [row for row in rows if row.state != "Valid"]
    if not due:
        return Condition(VALID, True, "Valid", f"The first expires on {rows[0].not_after:%Y-%m-%d}.")
    more = f"; and {len(due) - 5} more" if len(due) > 5 else ""
    return Condition(VALID, False, due[0].state, f"The certificate {'; '.join(map(str, due[:5]))}{more}.")
