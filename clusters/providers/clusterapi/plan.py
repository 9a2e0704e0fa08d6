"""Decides what to apply now, and what is still awaited. Pure."""

import copy
import hashlib
import json
from dataclasses import replace

from . import versions
from .manifest import Manifest
from .objects import DIGEST, OWNER, Object, Ref, number, text, walk
from .observation import Seen


def template_digests(manifest: Manifest) -> dict[str, str]:
    return {str(ref): _digest(obj.get("spec")) for ref, obj in manifest.objects.items() if ref.is_template}


def stamped(manifest: Manifest, owner: str, first_digests: dict[str, str]) -> Manifest:
    """As it is to be applied. A machine template cannot be changed, so a changed one is made under a new name."""
    digests, objects = template_digests(manifest), copy.deepcopy(manifest.objects)
    renamed = {
        ref: f"{ref.name[:240]}-{digests[str(ref)][:8]}"
        for ref in objects
        if ref.is_template and first_digests.get(str(ref), digests[str(ref)]) != digests[str(ref)]
    }
    for ref, obj in objects.items():
        for part in walk(obj.get("spec")):
            if (target := Ref.named_by(part)) and target in renamed:
                part["name"] = renamed[target]
        metadata = obj["metadata"]
        metadata |= {"name": renamed.get(ref, ref.name), "labels": {**metadata.get("labels", {}), OWNER: owner}}
        metadata["annotations"] = {**metadata.get("annotations", {}), DIGEST: _digest(obj)}
    return replace(manifest, objects={Ref.of(obj): obj for obj in objects.values()})


def due(manifest: Manifest, live: dict[Ref, Object], seen: Seen | None, sizes: dict[str, int]) -> list[Ref]:
    """In order. What has not changed is left alone, so an autoscaler can work on a pool that has no size here."""
    pools = seen.pools if seen else {}
    resized = {manifest.pools[name][0] for name, size in sizes.items() if name in pools and pools[name].wanted != size}
    changed = [
        ref
        for ref, obj in manifest.objects.items()
        if (ref in resized or _stamp(live.get(ref)) != _stamp(obj)) and not _is_held(ref, manifest, seen)
    ]
    # A new Cluster goes first, so that nothing joins a namesake that was made a moment earlier.
    return sorted(changed, key=lambda ref: 3 * bool(seen) if ref.is_cluster else 1 if ref.is_template else 2)


def awaited(manifest: Manifest, seen: Seen) -> str:
    """Empty once the cluster is as the manifest says."""
    if seen.is_paused:
        return "The Cluster is paused on the management cluster."
    if not seen.is_initialized:
        return "Cluster API is creating the cluster."
    if (plane := seen.control_plane) and not seen.control_plane_runs(manifest.version):
        is_upgrade = not versions.are_same(seen.version, manifest.version)
        doing = f"upgrading the control plane to {manifest.version}" if is_upgrade else "bringing up the control plane"
        return f"Cluster API is {doing}: {plane.progress}."
    for name, (ref, declared) in manifest.pools.items():
        if not (pool := seen.pools.get(name)):
            return f"Cluster API is creating the pool {name}."
        version = manifest.version if ref.is_cluster else text(declared, "template", "spec", "version")
        if not versions.are_same(pool.version, version) or pool.up_to_date < pool.present:
            return f"Cluster API is bringing the pool {name} to {version or 'its new settings'}: {pool.progress}."
        # A topology's controller has yet to pass on a new size.
        is_pending = ref.is_cluster and number(declared, "replicas") not in (None, pool.wanted)
        if is_pending or not pool.is_settled:
            return f"Cluster API is scaling the pool {name}: {pool.progress}."
    return ""


def _is_held(ref: Ref, manifest: Manifest, seen: Seen | None) -> bool:
    """A kubelet may not be newer than an API server. A topology's controller sees to that itself."""
    if not (ref.is_pool and seen and seen.version) or seen.control_plane_runs(manifest.version):
        return False
    wanted = text(manifest.objects[ref], "spec", "template", "spec", "version")
    return not versions.are_same(wanted, seen.pools[ref.name].version if ref.name in seen.pools else seen.version)


def _stamp(obj: Object | None) -> str:
    return text(obj, "metadata", "annotations", DIGEST)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
