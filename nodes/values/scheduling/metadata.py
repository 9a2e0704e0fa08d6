"""Works out a node's desired labels, annotations and taints, which keys Moorage owns, and the patch to apply."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from . import taints

LABELS, ANNOTATIONS, TAINTS = PARTS = ("labels", "annotations", "taints")
#: For each part, its values by key. A taint's key here is KEY:EFFECT.
NodeMetadata = dict[str, dict[str, str]]
#: For each part, the keys that Moorage has set, and so may remove.
Owned = dict[str, list[str]]
MAX_REMOVALS = 200

_ROLES = [
    f"node-role.kubernetes.io/{role}"
    for role in ("etcd", "control-plane", "controlplane", "master", "worker", "load-balancer")
]
_NODE_CONDITIONS = ("not-ready", "unreachable", "unschedulable", "network-unavailable", "*-pressure")
#: The keys that Kubernetes or the engine sets and relies on.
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
        *(f"node.kubernetes.io/{condition}:*" for condition in _NODE_CONDITIONS),
        "node.cloudprovider.kubernetes.io/*",
    ],
}


def of(
    labels: dict[str, str] | None = None,
    annotations: dict[str, str] | None = None,
    taint_list: taints.Taints | None = None,
) -> NodeMetadata:
    return {LABELS: labels or {}, ANNOTATIONS: annotations or {}, TAINTS: taints.by_identity(taint_list or [])}


def is_reserved(part: str, key: str) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in _RESERVED[part])


def layered(layers: Iterable[NodeMetadata]) -> NodeMetadata:
    """Merge the layers. A later one wins. Reserved keys are skipped, since a template's labels have other uses."""
    desired = of()
    for layer in layers:
        for part in PARTS:
            desired[part] |= {key: value for key, value in layer[part].items() if not is_reserved(part, key)}
    return desired


def owned_keys(desired: NodeMetadata, already: Owned | None = None) -> Owned:
    keys = {part: sorted({*desired[part], *(already or {}).get(part, ())}) for part in PARTS}
    return {part: names for part, names in keys.items() if names}


def record_removals(
    removed: dict[str, dict[str, str]], owned: Owned, desired: NodeMetadata, now: str
) -> dict[str, dict[str, str]]:
    """Return, for each part, when each key that is no longer desired was removed. Only the newest are kept."""
    removals = {}
    for part in PARTS:
        times = {**removed.get(part, {}), **dict.fromkeys(owned.get(part, ()), now)}
        unwanted = sorted((at, key) for key, at in times.items() if key not in desired[part])
        if unwanted:
            removals[part] = {key: at for at, key in unwanted[-MAX_REMOVALS:]}
    return removals


def changes(observed: NodeMetadata, desired: NodeMetadata, owned: Owned) -> dict[str, dict[str, str | None]]:
    """Return the keys to set for each part that differs. A value of None removes its key."""
    result = {}
    for part in PARTS:
        keys = (*desired[part], *owned.get(part, ()))
        if changed := [key for key in keys if observed[part].get(key) != desired[part].get(key)]:
            result[part] = {key: desired[part].get(key) for key in changed}
    return result


def patch(node: dict[str, Any], desired: NodeMetadata, owned: Owned) -> dict[str, Any]:
    """Return a JSON merge patch for a Kubernetes node, which is empty if nothing has to change."""
    metadata, present = node["metadata"], node.get("spec", {}).get("taints", [])
    pending = changes(of(metadata.get(LABELS), metadata.get(ANNOTATIONS), present), desired, owned)
    changed = pending.pop(TAINTS, None)
    if not changed:
        return {"metadata": pending} if pending else {}
    untouched = [taint for taint in present if taints.identity(taint) not in changed]
    added = taints.as_list({name: value for name, value in changed.items() if value is not None})
    # The list is replaced whole, so the write must fail if anyone has changed it since it was read.
    return {
        "metadata": {**pending, "resourceVersion": metadata["resourceVersion"]},
        "spec": {TAINTS: [*untouched, *added]},
    }
