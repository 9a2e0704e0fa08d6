"""Decides which objects to apply, which changes to refuse, and what to wait for. It makes no calls."""

import copy
import hashlib
import json
import re
from dataclasses import replace

from clusters.providers import versions
from console.core.values.problems import Problem

from .manifest import Manifest
from .objects import DIGEST, OWNER, Object, Ref, int_at, text_at, walk
from .observation import InstalledProvider, Observed
from .settings import ClusterApiConfig
from .state import State


def forbidden_changes(manifest: Manifest, config: ClusterApiConfig, state: State) -> list[Problem]:
    """Both admission and the reconciler check this, since a template is known only once it is downloaded."""
    if state.identity and manifest.identity != state.identity:
        return [Problem(config.source, f"This is {state.identity}, and cannot become {manifest.identity}.")]
    error = upgrade_error(state, manifest.version)
    return [Problem("kubernetes_version", error)] if error else []


def upgrade_error(state: State, desired: str) -> str:
    """A version that differs only in a vendor's suffix is never a downgrade here."""
    return "" if versions.are_same(state.version, desired) else versions.upgrade_error(state.version, desired)


def provider_mismatches(config: ClusterApiConfig, installed: list[InstalledProvider]) -> list[str]:
    messages = []
    for (type, title), pin in config.pins.items():
        name, _, version = pin.rpartition(":")
        of_type = [provider for provider in installed if provider.type == type]
        named = [provider for provider in of_type if name in ("", provider.name)]
        listed = ", ".join(map(str, of_type)) or "none in clusterctl's inventory"
        pattern = rf"v?{re.escape(version.lstrip('v'))}(\..*)?"
        if len({provider.name for provider in named}) > 1:
            messages.append(
                f"There are several {title} providers: {listed}. Name one, as in {named[0].name}:{version}."
            )
        elif not any(re.fullmatch(pattern, provider.version) for provider in named):
            messages.append(f"The {title} provider must be {pin}, and the management cluster has {listed}.")
    return messages


def template_digests(manifest: Manifest) -> dict[str, str]:
    return {str(ref): _digest(obj.get("spec")) for ref, obj in manifest.objects.items() if ref.is_template}


def with_ownership(manifest: Manifest, owner: str, first_digests: dict[str, str]) -> Manifest:
    """Add the owner label and the digest. Machine templates are immutable, so a changed one gets a new name."""
    digests, objects = template_digests(manifest), copy.deepcopy(manifest.objects)
    renamed = {
        ref: f"{ref.name[:240]}-{digests[str(ref)][:8]}"
        for ref in objects
        if ref.is_template and first_digests.get(str(ref), digests[str(ref)]) != digests[str(ref)]
    }
    for ref, obj in objects.items():
        for part in walk(obj.get("spec")):
            target = Ref.named_by(part)
            if target and target in renamed:
                part["name"] = renamed[target]
        metadata = obj["metadata"]
        metadata |= {"name": renamed.get(ref, ref.name), "labels": {**metadata.get("labels", {}), OWNER: owner}}
        metadata["annotations"] = {**metadata.get("annotations", {}), DIGEST: _digest(obj)}
    return replace(manifest, objects={Ref.of(obj): obj for obj in objects.values()})


def objects_to_apply(
    manifest: Manifest, live: dict[Ref, Object], observed: Observed | None, sizes: dict[str, int]
) -> list[Ref]:
    """Return the changed objects, in order. The rest is left alone, so an autoscaler can own a pool with no size."""
    pools = observed.pools if observed else {}
    resized = {manifest.pools[name][0] for name, size in sizes.items() if name in pools and pools[name].wanted != size}
    changed = []
    for ref, obj in manifest.objects.items():
        differs = ref in resized or _applied_digest(live.get(ref)) != _applied_digest(obj)
        if differs and not _waits_for_control_plane(ref, manifest, observed):
            changed.append(ref)

    def order(ref: Ref) -> int:
        if ref.is_cluster:
            # A new Cluster goes first, so that nothing joins another one that took the name a moment earlier.
            return 3 if observed else 0
        return 1 if ref.is_template else 2

    return sorted(changed, key=order)


def pending_work(manifest: Manifest, observed: Observed) -> str:
    """Describe what Cluster API is still doing. Returns "" once the cluster matches the manifest."""
    if observed.is_paused:
        return "The Cluster is paused on the management cluster."
    topology = observed.pending_topology if manifest.topology else None
    if not observed.is_initialized:
        return f"Cluster API is creating the cluster. {topology or ''}".rstrip()
    plane = observed.control_plane
    if plane and not observed.control_plane_runs(manifest.version):
        is_upgrade = not versions.are_same(observed.version, manifest.version)
        doing = "changing the control plane" if plane.ready else "bringing up the control plane"
        if is_upgrade:
            doing = f"upgrading the control plane to {manifest.version}"
        return f"Cluster API is {doing}: {plane.progress}."
    for leaving in observed.pools.values():
        if leaving.is_deleting:
            return f"Cluster API is removing the pool {leaving.name}: {leaving.progress}."
    for name, (ref, declared) in manifest.pools.items():
        pool = observed.pools.get(name)
        if not pool:
            return f"Cluster API is creating the pool {name}."
        version = manifest.version if ref.is_cluster else text_at(declared, "template", "spec", "version")
        if not versions.are_same(pool.version, version) or pool.up_to_date < pool.present:
            return f"Cluster API is updating the pool {name} to {version or 'its new settings'}: {pool.progress}."
        # The topology controller may not have copied a new size to the pool yet.
        is_pending = ref.is_cluster and int_at(declared, "replicas") not in (None, pool.wanted)
        if is_pending or not pool.is_settled:
            return f"Cluster API is scaling the pool {name}: {pool.progress}."
    # Until then the control plane and the pools look settled, since they have not been told of the change.
    return "" if topology is None else f"Cluster API has not applied the topology yet. {topology}".rstrip()


def _waits_for_control_plane(ref: Ref, manifest: Manifest, observed: Observed | None) -> bool:
    """A kubelet must not be newer than the API server. With a topology, Cluster API enforces that itself."""
    if not (ref.is_pool and observed and observed.version) or observed.control_plane_runs(manifest.version):
        return False
    desired = text_at(manifest.objects[ref], "spec", "template", "spec", "version")
    pool = observed.pools.get(ref.name)
    return not versions.are_same(desired, pool.version if pool else observed.version)


def _applied_digest(obj: Object | None) -> str:
    return text_at(obj, "metadata", "annotations", DIGEST)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
