"""Finds why a workload is not ready. Its own status rarely says, but its pods and its events do."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from . import objects
from .objects import Object, Pod, State, Workload

#: The reasons that keep a pod from starting or being ready, and that show only as events.
POD_WARNINGS = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "Unhealthy")
#: A new pod often has such a warning, and then recovers.
GRACE_PERIOD = timedelta(minutes=2)


def needs_cause(workload: Workload) -> bool:
    if workload.plural == "cronjobs":  # a CronJob that cannot create its Job looks like one that is not due
        return workload.state.label != "Suspended"
    return workload.state.label in ("Updating", "Running", "Pending", "Degraded", "Unavailable", "Failing")


def with_causes(
    workloads: list[Workload], pods: Iterable[Pod], events: Iterable[Object], now: datetime
) -> list[Workload]:
    """Returns the same workloads, with the blocked ones marked Failing and the cause as their message."""
    warnings: dict[str, list[Object]] = defaultdict(list)
    for event in objects.normalize_events(events):
        warnings[event["involvedObject"].get("uid", "")].append(event)
    owned: dict[tuple[str, str, str], list[Pod]] = defaultdict(list)
    for pod in pods:
        for key in pod.owners:
            owned[key].append(pod)

    def with_cause(workload: Workload) -> Workload:
        if not needs_cause(workload) or objects.condition(workload.obj, "ReplicaFailure", "True"):
            return workload
        cause = _pod_cause(workload, owned[workload.key], warnings, now) or _creation_cause(workload, warnings)
        if cause:
            return replace(workload, state=State("Failing", "bad", cause))
        if workload.state.label in ("Degraded", "Unavailable") and _is_starting(workload, owned[workload.key], now):
            return replace(workload, state=State("Starting", "busy"))
        return workload

    result = list(map(with_cause, workloads))
    failing_jobs = {key: job for job in result if job.state.label == "Failing" for key in objects.owners_of(job.obj)}
    for index, workload in enumerate(result):
        if workload.plural == "cronjobs" and workload.key in failing_jobs:
            job = failing_jobs[workload.key]
            cause = f"Job {job.meta['name']}: {job.state.message}"
            result[index] = replace(workload, state=State("Failing", "bad", cause))
    return result


def _pod_cause(workload: Workload, pods: list[Pod], warnings: dict[str, list[Object]], now: datetime) -> str:
    current = [pod for pod in pods if pod.obj["status"].get("phase") != "Failed"]
    # A pod that failed for good has been replaced, unless a Job is waiting to try again.
    if workload.plural == "jobs" and not workload.obj["status"].get("active"):
        current = pods
    for pod in sorted(current, key=lambda pod: pod.meta["creationTimestamp"], reverse=True):
        if pod.state.tone == "bad":
            return f"Pod {pod.meta['name']}: {pod.state.label}. {pod.state.message}".strip()
        if not _is_new(pod, now) and (cause := from_events(pod, warnings[pod.meta["uid"]])):
            return f"Pod {pod.meta['name']}: {cause}"
    return ""


def from_events(pod: Pod, events: Iterable[Object]) -> str:
    """Returns why a pod is still starting or not ready, from its own events, which must be sorted newest first."""
    reasons = {"Starting": POD_WARNINGS, "Not ready": ("Unhealthy",)}.get(pod.state.label, ())
    return next((str(event.get("message", event["reason"])) for event in events if event.get("reason") in reasons), "")


def _is_starting(workload: Workload, pods: list[Pod], now: datetime) -> bool:
    """Starting is no fault. If it counted as one, the row would jump to the top between two clicks on plus."""
    return sum(pod.state.label == "Running" or _is_new(pod, now) for pod in pods) >= workload.desired_replicas


def _is_new(pod: Pod, now: datetime) -> bool:
    return now - datetime.fromisoformat(pod.meta["creationTimestamp"]) <= GRACE_PERIOD


def _creation_cause(workload: Workload, warnings: dict[str, list[Object]]) -> str:
    """An event outlives its cause, so it counts only while the pod or Job is still missing."""
    for event in warnings[workload.meta["uid"]]:
        if event.get("reason") == "FailedCreate" and _is_missing_any(workload, event["time"]):
            return str(event.get("message", ""))
    return ""


def _is_missing_any(workload: Workload, since: str) -> bool:
    spec, status = workload.obj["spec"], workload.obj["status"]
    if workload.plural == "cronjobs":
        last_run = max(status.get("lastScheduleTime", ""), status.get("lastSuccessfulTime", ""))
        return bool(last_run < since and not status.get("active"))
    if workload.plural == "jobs":
        desired = spec.get("parallelism", 1)
        if spec.get("completions") is not None:
            desired = min(desired, spec["completions"] - status.get("succeeded", 0))
        return bool(status.get("active", 0) < desired)
    return bool(status.get("replicas", status.get("currentNumberScheduled", 0)) < workload.desired_replicas)
