"""How a cluster differs from its template, and what another revision would change."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from clusters.models import Cluster
from clusters.values.templates import CLUSTER, Spec, as_text, leaves, value_at

from . import applying

PRESENT = "(present)"
MAX_SHOWN_LENGTH = 300


@dataclass(frozen=True)
class Difference:
    """Both values are text. An empty one means that it is not set."""

    path: str
    old: str
    new: str

    def __str__(self) -> str:
        if PRESENT in (self.old, self.new):
            return f"{'Add' if self.new else 'Delete'} {self.path}"
        return f"{self.path}: {self.old or 'unset'} → {self.new or 'unset'}"


def from_template(cluster: Cluster) -> list[Difference]:
    """List what the template says (`old`) and the cluster has instead (`new`). Settings that it lacks are left out."""
    if not cluster.template_id:
        return []
    stated, actual = applying.rendered(cluster), specs_of(cluster)
    found = [each for each in _of_parts(stated, actual) if each.old or each.path.startswith("nodePools.")]
    for path, value in leaves(stated):
        is_missing = path[0] != CLUSTER and path[1] not in actual[path[0]]
        if not (is_missing or _follows(path, value, actual)):
            found.append(Difference(".".join(path), _shown(value), _shown(value_at(actual, path))))
    return found


def between(old: Spec, new: Spec) -> list[Difference]:
    found = list(_of_parts(old, new))
    for path in dict.fromkeys(path for specs in (old, new) for path, _ in leaves(specs)):
        is_in_both = path[0] == CLUSTER or (path[1] in old[path[0]] and path[1] in new[path[0]])
        before, after = value_at(old, path), value_at(new, path)
        if is_in_both and before != after:
            found.append(Difference(".".join(path), _shown(before), _shown(after)))
    return found


def specs_of(cluster: Cluster) -> Spec:
    """Return the cluster and its parts in the shape of a template."""
    specs = {CLUSTER: applying.serializer_of(Cluster).writable(cluster)["spec"]}
    for key in applying.PARTS:
        parts = applying.parts_of(cluster, key)
        specs[key] = {name: applying.serializer_of(type(part)).writable(part)["spec"] for name, part in parts.items()}
    return specs


def _of_parts(old: Spec, new: Spec) -> Iterator[Difference]:
    for key in applying.PARTS:
        for name in sorted(old[key].keys() ^ new[key].keys()):
            yield Difference(f"{key}.{name}", PRESENT if name in old[key] else "", PRESENT if name in new[key] else "")


def _follows(path: tuple[str, ...], stated: Any, specs: Spec) -> bool:
    actual = value_at(specs, path)
    if path[-1] == "kubernetesVersion":
        return f"{actual}.".startswith(f"{str(stated).lower().removeprefix('v')}.")
    if path[-1] == "quantity" and value_at(specs, (*path[:-1], "maxQuantity")):
        return True  # the autoscaler sets it
    return bool(actual == stated or as_text(actual) == as_text(stated))


def _shown(value: Any) -> str:
    if value is None:
        return ""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else as_text(value)
    return text if len(text) <= MAX_SHOWN_LENGTH else f"{text[:MAX_SHOWN_LENGTH]}…"
