"""Reads Kubernetes objects as plain dictionaries, and removes their secret values from error messages."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Self

Object = dict[str, Any]

GROUP = "cluster.x-k8s.io"
#: The label on every object that Moorage creates. It holds the uid of the cluster's record.
OWNER = "moorage.io/cluster-uid"
#: The annotation that holds the digest of the object as it was last applied.
DIGEST = "moorage.io/digest"
#: Each kind of pool, with its list in a topology and the label that holds its name there.
POOL_KINDS = {
    "MachineDeployment": ("machineDeployments", "topology.cluster.x-k8s.io/deployment-name"),
    "MachinePool": ("machinePools", "topology.cluster.x-k8s.io/pool-name"),
}
MIN_SECRET_LENGTH = 4
MAX_MESSAGE_LENGTH = 1500


class Ref(NamedTuple):
    group: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @classmethod
    def of(cls, obj: Object) -> Self:
        return cls(obj["apiVersion"].rpartition("/")[0], obj["kind"], obj["metadata"]["name"])

    @classmethod
    def named_by(cls, reference: object) -> Self | None:
        """Read an object reference, which has an apiVersion in v1beta1 and an apiGroup in v1beta2."""
        group = text_at(reference, "apiGroup") or text_at(reference, "apiVersion").rpartition("/")[0]
        kind, name = text_at(reference, "kind"), text_at(reference, "name")
        return cls(group, kind, name) if kind and name else None

    @property
    def is_cluster(self) -> bool:
        return (self.group, self.kind) == (GROUP, "Cluster")

    @property
    def is_pool(self) -> bool:
        return self.group == GROUP and self.kind in POOL_KINDS

    @property
    def is_template(self) -> bool:
        return self.group.endswith(f".{GROUP}") and self.kind.endswith("Template")


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(obj: object, *path: str) -> str:
    value = dig(obj, *path)
    return value if isinstance(value, str) else ""


def int_at(obj: object, *path: str) -> int | None:
    value = dig(obj, *path)
    return value if isinstance(value, int) else None


def objects_at(obj: object, *path: str) -> list[Object]:
    value = dig(obj, *path)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def is_paused(cluster: Object) -> bool:
    return (
        bool(dig(cluster, "spec", "paused")) or dig(cluster, "metadata", "annotations", f"{GROUP}/paused") is not None
    )


def walk(value: Any) -> Iterator[Any]:
    """Yield the value and everything nested in it."""
    yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from walk(inner)


def secrets_in(objects: Iterable[Object]) -> set[str]:
    """Return the values of all Secrets, both as written and decoded from base64."""
    secrets = set()
    for obj in objects:
        if obj["kind"] == "Secret":
            values = walk([obj.get("data"), obj.get("stringData")])
            secrets |= {str(value) for value in values if isinstance(value, str | int)}
    for secret in list(secrets):
        with suppress(ValueError):
            secrets.add(base64.b64decode(secret, validate=True).decode())
    return secrets


def values_in(obj: Object) -> set[str]:
    """Return the strings in an object of any kind, since a bootstrap file can hold a password too."""
    body = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind")}
    return {value for value in walk(body) if isinstance(value, str)} - {obj["metadata"]["name"]}


def redact(message: str, secrets: Iterable[str]) -> str:
    pieces = {piece.strip() for value in secrets for piece in (value, *value.splitlines())}
    pieces |= {json.dumps(piece, ensure_ascii=False)[1:-1] for piece in pieces}
    for piece in sorted(pieces, key=len, reverse=True):
        if len(piece) >= MIN_SECRET_LENGTH:
            message = message.replace(piece, "…")
    return re.sub(r"[\s\x00]+", " ", message).strip()[:MAX_MESSAGE_LENGTH]
