"""Kubernetes objects as plain dictionaries, since their kinds are the providers' own."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

Object = dict[str, Any]

GROUP = "cluster.x-k8s.io"
#: On all that Moorage makes: the uid of the record that it belongs to.
OWNER = "moorage.io/cluster-uid"
#: Of what was last applied.
DIGEST = "moorage.io/digest"
#: Each kind of pool, with its list in a topology and the label that holds its name there.
POOL_KINDS = {
    "MachineDeployment": ("machineDeployments", "topology.cluster.x-k8s.io/deployment-name"),
    "MachinePool": ("machinePools", "topology.cluster.x-k8s.io/pool-name"),
}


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
        """v1beta1 gives an apiVersion, and v1beta2 only an apiGroup."""
        group = text(reference, "apiGroup") or text(reference, "apiVersion").rpartition("/")[0]
        kind, name = text(reference, "kind"), text(reference, "name")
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


def text(value: object, *path: str) -> str:
    return found if isinstance(found := dig(value, *path), str) else ""


def number(value: object, *path: str) -> int | None:
    return found if isinstance(found := dig(value, *path), int) else None


def entries(value: object, *path: str) -> list[Object]:
    return [each for each in found if isinstance(each, dict)] if isinstance(found := dig(value, *path), list) else []


def walk(value: Any) -> Iterator[Any]:
    """The value, and all that is in it."""
    yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from walk(inner)
