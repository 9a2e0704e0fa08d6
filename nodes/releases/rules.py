"""Validates a cluster's release source and Kubernetes version."""

from clusters.models import Cluster
from clusters.values.rke import RELEASE_RUNTIME, RKEConfig
from console.core.models import Change, Event
from console.core.values.problems import no_such
from console.variables import CONDA_FORGE, UPSTREAM
from nodes.models import ReleaseSource
from nodes.values import configurations
from nodes.values.releases.catalogue import Entry
from nodes.values.releases.versions import first_version_in, minor_of, version_tuple

from . import sources
from .sources import Offer

SOURCE = "rke_config.releaseSource"


def admit(cluster: Cluster, config: RKEConfig, change: Change) -> None:
    old: Cluster | None = change.old
    _admit_source(config, change)
    cluster.rke_config = config.stored()
    is_decided = sources.is_decided(cluster)
    offer = sources.offer_for(cluster) if is_decided else Offer.at(UPSTREAM)
    if offer.location == CONDA_FORGE and config.container_runtime == RELEASE_RUNTIME:
        change.refuse("rke_config.containerRuntime", "conda-forge has no containerd. Use another releaseSource.")
    current = old.kubernetes_version if old else ""
    requested = (cluster.kubernetes_version or current).lower().removeprefix("v")
    version = _spellings(old).get(requested) or offer.resolve(requested)
    if version is None:
        change.refuse("kubernetes_version", offer.refusal(requested))
    elif not is_decided and (not requested or requested in map(minor_of, Offer(CONDA_FORGE, offer.catalogue).versions)):
        cluster.kubernetes_version = requested  # the source that its hosts bring decides the rest
    elif old and old.build_started and version != current and (why := _why_refused(version, old, config, offer)):
        change.refuse("kubernetes_version", why)
    else:
        cluster.kubernetes_version = version


def warn_of_end_of_life(cluster: Cluster, before: Cluster | None) -> None:
    """Record an event for a cluster that has just been created with, or moved to, such a version."""
    is_new = cluster.resource_version == 1
    has_moved = before and minor_of(before.kubernetes_version) != minor_of(cluster.kubernetes_version)
    if (is_new or has_moved) and (warning := sources.support_warning(cluster)):
        Event.record(cluster, "EndOfLife", warning, warning=True)


def running_versions(cluster: Cluster) -> list[str]:
    """Return the Kubernetes versions that the hosts run. There are two during an upgrade."""
    return [config.version for config in configurations.in_use(cluster.setups, "control", "node")]


def _admit_source(config: RKEConfig, change: Change) -> None:
    old: Cluster | None = change.old
    before = old.rke.release_source if old else None
    if old and old.build_started:  # a file that named no source can be applied again
        config.release_source = config.release_source or before
    name = config.release_source
    if not name or name == before:
        return
    location = sources.location_named(name)
    if not location:
        known = ", ".join(ReleaseSource.objects.order_by("name").values_list("name", flat=True)[:20])
        change.refuse(SOURCE, f"{no_such(ReleaseSource.noun(), name)} Choose one of {known}.")
    elif old and old.build_started:
        is_on_conda_forge = sources.release_of(old, "etcd").origin.is_conda_forge
        if location == CONDA_FORGE and not (is_on_conda_forge and _is_all_on_conda_forge(old)):
            change.refuse(SOURCE, "conda-forge has only etcd 3.4, and etcd cannot be downgraded.")
        elif location != CONDA_FORGE and is_on_conda_forge and not old.is_built:
            change.refuse(SOURCE, "The cluster can leave conda-forge once it is built.")


def _is_all_on_conda_forge(cluster: Cluster) -> bool:
    first = sources.built_origin(cluster)
    return all(config.origin_or(first).is_conda_forge for config in configurations.in_use(cluster.setups, "etcd"))


def _spellings(old: Cluster | None) -> dict[str, str]:
    """`1.34` keeps the patch that a built cluster has, whichever one is on offer."""
    known = [old.kubernetes_version, *running_versions(old)] if old and old.build_started else []
    return {full: full for full in known} | {minor_of(full): full for full in reversed(known)}


def _why_refused(version: str, cluster: Cluster, config: RKEConfig, offer: Offer) -> str:
    running = running_versions(cluster)
    if not running:
        return "The version can be changed once the cluster is built."
    oldest, newest = min(running, key=version_tuple), max(running, key=version_tuple)
    major, minor, _ = version_tuple(oldest)
    if version_tuple(version) < version_tuple(newest):
        return f"The cluster runs {newest}, and Kubernetes cannot be downgraded."
    if version_tuple(version)[:2] > (major, minor + 1):
        return f"The cluster runs {oldest}, and no minor version can be skipped. Go to {major}.{minor + 1} first."
    entry = offer.catalogue.get(version)
    return _outdated_containerd(cluster, config, entry) if entry and offer.location != CONDA_FORGE else ""


def _outdated_containerd(cluster: Cluster, config: RKEConfig, entry: Entry) -> str:
    for node in cluster.nodes.filter(imported=False, deleted_at=None).order_by("name"):
        has = first_version_in(node.info.get("containerRuntimeVersion", ""))
        is_own = not config.brings_containerd(entry.components["containerd"], node.runtime.is_hosts_own)
        if is_own and has and version_tuple(has) < version_tuple(entry.min_host_containerd):
            return (
                f"{node} runs its own containerd {has}, and Kubernetes {entry.minor} needs "
                f"{entry.min_host_containerd} or later. Upgrade that, or use the release's containerd."
            )
    return ""
