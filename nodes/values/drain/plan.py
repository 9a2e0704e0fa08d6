"""What a drain does with each pod, by kubectl's rules and in their order. Pure."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from .options import DrainInput

MIRROR = "kubernetes.io/config.mirror"


class State(StrEnum):
    #: To be evicted.
    PENDING = "Pending"
    #: Its eviction was turned down, and is asked for again.
    HELD = "Held"
    STOPPING = "Stopping"
    GONE = "Gone"
    #: The drain passes over it.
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
    due: datetime | None = None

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
            is_mirror=MIRROR in (meta.annotations or {}),
            has_empty_dir=any(volume.emptyDir is not None for volume in pod.spec.volumes or []),
            is_finished=bool(pod.status) and pod.status.phase in ("Succeeded", "Failed"),
            due=meta.deletionTimestamp,
        )


def decide(pod: Pod, options: DrainInput, daemon_sets: Collection[tuple[str, str]]) -> tuple[State, str]:
    """The pod's first state, and why. `daemon_sets` are those that exist, by namespace and name."""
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
    # kubectl names only the first of these, which costs a second try to learn of the other.
    objections = []
    if pod.has_empty_dir and not options.delete_local_data:
        objections.append("It keeps data in an emptyDir volume. The drain option deleteLocalData would give that up.")
    if not pod.has_controller and not options.force:
        objections.append("It has no controller to start it elsewhere. The drain option force would evict it.")
    return (State.REFUSED, " ".join(objections)) if objections else (State.PENDING, "")
