"""Why a workload does not get where it should. Its own status rarely says: its pods and its events do. Pure."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from . import rows
from .rows import Object, Pod, State, Workload

#: What keeps a pod from starting or from being ready, and shows only as an event.
POD_WARNINGS = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "Unhealthy")
#: A young pod often has such a warning, and gets over it.
GRACE_PERIOD = timedelta(minutes=2)


def needs_cause(workload: Workload) -> bool:
    if workload.plural == "cronjobs":  # one that can make no Job looks like one that is not due
        return workload.state.word != "Suspended"
    return workload.state.word in ("Updating", "Running", "Pending", "Degraded", "Unavailable", "Failing")


def explained(
    workloads: list[Workload], pods: Iterable[Pod], events: Iterable[Object], now: datetime
) -> list[Workload]:
    """The same workloads, with those that are held up marked Failing, and the cause as their note."""
    warnings: dict[str, list[Object]] = defaultdict(list)
    for event in rows.events(events):
        warnings[event["involvedObject"].get("uid", "")].append(event)
    owned: dict[tuple[str, str, str], list[Pod]] = defaultdict(list)
    for pod in pods:
        for key in pod.owners:
            owned[key].append(pod)

    def with_cause(workload: Workload) -> Workload:
        if not needs_cause(workload) or rows.condition(workload.obj, "ReplicaFailure", "True"):
            return workload
        cause = _of_pods(workload, owned[workload.key], warnings, now) or _of_creation(workload, warnings)
        if cause:
            return replace(workload, state=State("Failing", "bad", cause))
        if workload.state.word in ("Degraded", "Unavailable") and _is_starting(workload, owned[workload.key], now):
            return replace(workload, state=State("Starting", "busy"))
        return workload

    found = list(map(with_cause, workloads))
    failing_jobs = {key: job for job in found if job.state.word == "Failing" for key in rows.owners_of(job.obj)}
    for index, each in enumerate(found):
        if each.plural == "cronjobs" and (job := failing_jobs.get(each.key)):
            found[index] = replace(each, state=State("Failing", "bad", f"Job {job.meta['name']}: {job.state.note}"))
    return found


def _of_pods(workload: Workload, pods: list[Pod], warnings: dict[str, list[Object]], now: datetime) -> str:
    current = [pod for pod in pods if pod.obj["status"].get("phase") != "Failed"]
    # A pod that failed for good has been replaced, unless a Job is waiting to try again.
    if workload.plural == "jobs" and not workload.obj["status"].get("active"):
        current = pods
    for pod in sorted(current, key=lambda pod: pod.meta["creationTimestamp"], reverse=True):
        if pod.state.tone == "bad":
            return f"Pod {pod.meta['name']}: {pod.state.word}. {pod.state.note}".strip()
        if not _is_young(pod, now) and pod.state.word in ("Starting", "Not ready"):
            reasons = ("Unhealthy",) if pod.state.word == "Not ready" else POD_WARNINGS
            for event in warnings[pod.meta["uid"]]:
                if event.get("reason") in reasons:
                    return f"Pod {pod.meta['name']}: {event.get('message', event['reason'])}"
    return ""


def _is_starting(workload: Workload, pods: list[Pod], now: datetime) -> bool:
    """That is no fault. Taken for one, it would jump to the top of the list between two clicks on plus."""
    return sum(pod.state.word == "Running" or _is_young(pod, now) for pod in pods) >= workload.wanted


def _is_young(pod: Pod, now: datetime) -> bool:
    return now - datetime.fromisoformat(pod.meta["creationTimestamp"]) <= GRACE_PERIOD


def _of_creation(workload: Workload, warnings: dict[str, list[Object]]) -> str:
    """An event outlives its cause, so it counts only while what could not be made is still missing."""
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
        wanted = spec.get("parallelism", 1)
        if spec.get("completions") is not None:
            wanted = min(wanted, spec["completions"] - status.get("succeeded", 0))
        return bool(status.get("active", 0) < wanted)
    return bool(status.get("replicas", status.get("currentNumberScheduled", 0)) < workload.wanted)
