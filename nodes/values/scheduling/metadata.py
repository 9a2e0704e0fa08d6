"""A node's labels, annotations and taints: which are wanted, which are Moorage's, and the patch between. Pure."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from . import taints

LABELS, ANNOTATIONS, TAINTS = PARTS = ("labels", "annotations", "taints")
#: For each part, its values by key. A taint's key here is KEY:EFFECT.
Marks = dict[str, dict[str, str]]
#: For each part, the keys that Moorage has set, and so may remove.
Owned = dict[str, list[str]]
MAX_REMOVALS = 200

_ROLES = [
    f"node-role.kubernetes.io/{role}"
    for role in ("etcd", "control-plane", "controlplane", "master", "worker", "load-balancer")
]
_NODE_TROUBLES = ("not-ready", "unreachable", "unschedulable", "network-unavailable", "*-pressure")
#: What Kubernetes or the engine sets, and relies on.
_RESERVED = {
    LABELS: [
        *_ROLES,
        *(f"{beta}kubernetes.io/{fact}" for beta in ("", "beta.") for fact in ("hostname", "os", "arch")),
    ],
    ANNOTATIONS: [
        "node.alpha.kubernetes.io/*",
        "alpha.kubernetes.io/provided-node-ip",
        "kubeadm.alpha.kubernetes.io/*",
        "volumes.kubernetes.io/*",
        "csi.volume.kubernetes.io/*",
    ],
    TAINTS: [
        *(f"{role}:*" for role in _ROLES),
        *(f"node.kubernetes.io/{trouble}:*" for trouble in _NODE_TROUBLES),
        "node.cloudprovider.kubernetes.io/*",
    ],
}


def of(
    labels: dict[str, str] | None = None,
    annotations: dict[str, str] | None = None,
    taint_list: taints.Taints | None = None,
) -> Marks:
    return {LABELS: labels or {}, ANNOTATIONS: annotations or {}, TAINTS: taints.by_identity(taint_list or [])}


def is_reserved(part: str, key: str) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in _RESERVED[part])


def layered(layers: Iterable[Marks]) -> Marks:
    """A later layer wins. Reserved keys are passed over, since a template's labels have other uses too."""
    wanted = of()
    for layer in layers:
        for part in PARTS:
            wanted[part] |= {key: value for key, value in layer[part].items() if not is_reserved(part, key)}
    return wanted


def owning(wanted: Marks, already: Owned | None = None) -> Owned:
    keys = {part: sorted({*wanted[part], *(already or {}).get(part, ())}) for part in PARTS}
    return {part: each for part, each in keys.items() if each}


def note_removals(noted: dict[str, dict[str, str]], owned: Owned, wanted: Marks, now: str) -> dict[str, dict[str, str]]:
    """For each part, when each key that is no longer wanted was removed. The oldest are forgotten."""
    found = {}
    for part in PARTS:
        times = {**noted.get(part, {}), **dict.fromkeys(owned.get(part, ()), now)}
        unwanted = sorted((at, key) for key, at in times.items() if key not in wanted[part])
        if unwanted:
            found[part] = {key: at for at, key in unwanted[-MAX_REMOVALS:]}
    return found


def changes(live: Marks, wanted: Marks, owned: Owned) -> dict[str, dict[str, str | None]]:
    """For each part that differs, the keys to set, and with None those to remove."""
    found = {
        part: {
            key: wanted[part].get(key)
            for key in (*wanted[part], *owned.get(part, ()))
            if live[part].get(key) != wanted[part].get(key)
        }
        for part in PARTS
    }
    return {part: each for part, each in found.items() if each}


def patch(node: dict[str, Any], wanted: Marks, owned: Owned) -> dict[str, Any]:
    """A JSON merge patch for a Kubernetes node. Empty if there is nothing to do."""
    metadata, present = node["metadata"], node.get("spec", {}).get("taints", [])
    needed = changes(of(metadata.get(LABELS), metadata.get(ANNOTATIONS), present), wanted, owned)
    if not (changed := needed.pop(TAINTS, None)):
        return {"metadata": needed} if needed else {}
    kept = [taint for taint in present if taints.identity(taint) not in changed]
    added = taints.as_list({name: value for name, value in changed.items() if value is not None})
    # The list is replaced whole, so the write must fail if anyone has changed it since it was read.
    return {"metadata": {**needed, "resourceVersion": metadata["resourceVersion"]}, "spec": {TAINTS: [*kept, *added]}}
