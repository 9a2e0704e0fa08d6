"""Why a claim does not bind, and which pods use it."""

from console.site.browser.client import Client
from console.site.browser.discovery import PODS, STORAGE_CLASSES, VOLUMES
from console.site.workloads.objects import Object, Pod, State

from .base import MAX_ROWS, Insight


def of_claim(client: Client, obj: Object, events: list[Object]) -> Insight:
    listing = client.listing(PODS)
    pods = [Pod.of(pod) for pod in listing.items if obj["metadata"]["name"] in _claims_of(pod)]
    facts = {"spec": obj["spec"], "status": obj["status"], "pods": pods[:MAX_ROWS], "is_partial": listing.is_truncated}
    phase = obj["status"].get("phase", "Pending")
    if "deletionTimestamp" in obj["metadata"]:
        state = State("Terminating", "busy", f"It stays while the pod {pods[0].meta['name']} uses it." if pods else "")
    elif phase == "Pending":
        state = _why_pending(client, obj["spec"], events, pods)
    else:
        state = State("Bound", "good") if phase == "Bound" else State(phase, "bad", "Its volume no longer exists.")
    return Insight("claim", facts, state)


def _claims_of(pod: Object) -> set[str]:
    volumes = pod["spec"].get("volumes", ())
    ephemeral = {f"{pod['metadata']['name']}-{volume['name']}" for volume in volumes if "ephemeral" in volume}
    return ephemeral | {
        volume["persistentVolumeClaim"]["claimName"] for volume in volumes if "persistentVolumeClaim" in volume
    }


def _why_pending(client: Client, spec: Object, events: list[Object], pods: list[Pod]) -> State:
    if volume := spec.get("volumeName"):
        return _why_not_bound_to(client, volume, events)
    name, classes = spec.get("storageClassName"), client.items_if_known(STORAGE_CLASSES)
    if name and classes is not None and name not in (each["metadata"]["name"] for each in classes):
        known = ", ".join(each["metadata"]["name"] for each in classes[:10]) or "none"
        cause = f"No free volume fits its size, access modes and class, and there is no StorageClass {name} to make one"
        return State("Pending", "bad", f"{cause}. The cluster has {known}.")
    if not events:
        return State("Pending", "idle", "Kubernetes has reported nothing about it yet.")
    reason, message = events[0].get("reason"), events[0].get("message", "")
    if reason == "FailedBinding" and not name:
        return State("Pending", "bad", "It has no StorageClass, and no free volume fits it.")
    if reason in ("WaitForFirstConsumer", "WaitForPodScheduled"):
        if not pods:
            return State("Pending", "idle", "Its class makes a volume only once a pod uses it.")
        waiting = f"It waits for the pod {pods[0].meta['name']} to be scheduled. {pods[0].state.message}"
        return State("Pending", "idle", waiting.strip())
    # A provisioner's failure is followed by more notices that the claim waits for it.
    return _failure_in(events) or State("Pending", "busy", message)


def _why_not_bound_to(client: Client, volume: str, events: list[Object]) -> State:
    """Kubernetes reports nothing while the volume that a claim names does not exist."""
    volumes = client.items_if_known(VOLUMES, only_metadata=True)
    if volumes is not None and volume not in (each["metadata"]["name"] for each in volumes):
        return State("Pending", "bad", f"There is no PersistentVolume {volume}.")
    waiting = State("Pending", "idle", f"It waits for the PersistentVolume {volume}, which it names.")
    return _failure_in(events) or waiting


def _failure_in(events: list[Object]) -> State | None:
    warning = next((event for event in events if event.get("type") == "Warning"), None)
    return State("Pending", "bad", warning.get("message", "")) if warning else None
