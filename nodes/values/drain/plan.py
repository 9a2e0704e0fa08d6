"""Decides what a drain does with each pod, by kubectl's rules and in the same order."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from .options import DrainInput

MIRROR_ANNOTATION = "kubernetes.io/config.mirror"


class State(StrEnum):
    #: The pod is to be evicted.
    PENDING = "Pending"
    #: The API server refused the eviction, which is retried.
    HELD = "Held"
    STOPPING = "Stopping"
    GONE = "Gone"
    #: The drain leaves the pod alone.
    SKIPPED = "Skipped"
    #: The options forbid its eviction, so no pod at all is evicted.
    REFUSED = "Refused"


@dataclass(frozen=True)
class Pod:
    uid: str
    namespace: str
    name: str
    has_controller: bool = True
    daemon_set: str = ""
    is_mirror: bool = False
    has_empty_dir: bool = False
    is_finished: bool = False
    #: For a pod that is being deleted, when its grace period ends.
    deletion_deadline: datetime | None = None

    @classmethod
    def of(cls, pod: Any) -> Self:
        meta = pod.metadata
        controller = next((owner for owner in meta.ownerReferences or [] if owner.controller), None)
        is_daemon = controller and (controller.apiVersion, controller.kind) == ("apps/v1", "DaemonSet")
        return cls(
            uid=meta.uid,
            namespace=meta.namespace,
            name=meta.name,
            has_controller=controller is not None,
            daemon_set=controller.name if controller and is_daemon else "",
            is_mirror=MIRROR_ANNOTATION in (meta.annotations or {}),
            has_empty_dir=any(volume.emptyDir is not None for volume in pod.spec.volumes or []),
            is_finished=bool(pod.status) and pod.status.phase in ("Succeeded", "Failed"),
            deletion_deadline=meta.deletionTimestamp,
        )


def decide(pod: Pod, options: DrainInput, daemon_sets: Collection[tuple[str, str]]) -> tuple[State, str]:
    """Return the pod's initial state and the reason. `daemon_sets` holds the namespace and name of each that exists."""
    if pod.daemon_set and not pod.is_finished:
        if (pod.namespace, pod.daemon_set) in daemon_sets:
            if options.ignore_daemon_sets:
                return State.SKIPPED, f"It belongs to the DaemonSet {pod.daemon_set}."
            return State.REFUSED, f"It belongs to the DaemonSet {pod.daemon_set}, and ignoreDaemonSets is off."
        if not options.force:
            return State.REFUSED, f"Its DaemonSet {pod.daemon_set} is gone. The drain option force would evict it."
    if pod.is_mirror:
        return State.SKIPPED, "It is a static pod, which the kubelet runs from a file."
    if pod.is_finished:
        return State.PENDING, ""
    # kubectl reports only the first reason, so its users need a second try to learn of the other.
    reasons = []
    if pod.has_empty_dir and not options.delete_local_data:
        reasons.append("It keeps data in an emptyDir volume. The drain option deleteLocalData would delete that data.")
    if not pod.has_controller and not options.force:
        reasons.append("It has no controller to start it elsewhere. The drain option force would evict it.")
    return (State.REFUSED, " ".join(reasons)) if reasons else (State.PENDING, "")
