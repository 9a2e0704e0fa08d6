"""Derives what pages show of a pod, a workload or an event from the JSON that the API server returns."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

Object = dict[str, Any]
KINDS = {
    "deployments": "Deployment",
    "statefulsets": "StatefulSet",
    "daemonsets": "DaemonSet",
    "jobs": "Job",
    "cronjobs": "CronJob",
}
SCALABLE = ("deployments", "statefulsets")
RESTARTABLE = (*SCALABLE, "daemonsets")
#: The waiting reasons of a container that is starting normally.
STARTING = ("ContainerCreating", "PodInitializing")


@dataclass(frozen=True)
class State:
    label: str
    tone: str
    message: str = ""


@dataclass(frozen=True)
class Row:
    plural: str
    obj: Object
    state: State

    @property
    def meta(self) -> Object:
        return dict(self.obj["metadata"])

    @property
    def rank(self) -> tuple[object, ...]:
        """The sort key, which puts unhealthy objects first."""
        return self.state.label != "Failing", self.state.tone != "bad", self.meta["namespace"], self.meta["name"]


@dataclass(frozen=True)
class Container:
    name: str
    image: str
    is_init: bool
    state: State
    restarts: int
    #: How the previous run ended, if the container has restarted.
    last_termination: str


class Pod(Row):
    @classmethod
    def of(cls, obj: Object) -> "Pod":
        return cls("pods", obj, _pod_state(obj))

    @property
    def containers(self) -> list[Container]:
        return list(_containers(self.obj))

    @property
    def ready(self) -> str:
        statuses = self.obj["status"].get("containerStatuses", [])
        return f"{sum(status['ready'] for status in statuses)}/{len(self.obj['spec']['containers'])}"

    @property
    def restarts(self) -> int:
        return sum(container.restarts for container in self.containers)

    @property
    def owners(self) -> set[tuple[str, str, str]]:
        """The kind, namespace and name of each owner. A ReplicaSet is replaced by its Deployment."""
        suffix = f"-{self.meta.get('labels', {}).get('pod-template-hash')}"
        owners = set()
        for kind, namespace, name in owners_of(self.obj):
            if kind == "ReplicaSet" and name.endswith(suffix):
                kind, name = "Deployment", name.removesuffix(suffix)
            owners.add((kind, namespace, name))
        return owners

    @property
    def default_container(self) -> str:
        named = self.meta.get("annotations", {}).get("kubectl.kubernetes.io/default-container")
        known = [container["name"] for container in self.obj["spec"]["containers"]]
        return str(named if named in known else known[0])


class Workload(Row):
    @classmethod
    def of(cls, plural: str, obj: Object) -> "Workload":
        state_of = {"jobs": _job_state, "cronjobs": _cron_job_state}.get(plural, _replicated_state)
        return cls(plural, obj, State("Terminating", "busy") if _is_terminating(obj) else state_of(obj))

    @property
    def kind(self) -> str:
        return KINDS[self.plural]

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.meta["namespace"], self.meta["name"]

    @property
    def can_scale(self) -> bool:
        return self.plural in SCALABLE

    @property
    def can_restart(self) -> bool:
        return self.plural in RESTARTABLE

    @property
    def desired_replicas(self) -> int:
        return _counts(self.obj)[0]

    @property
    def ready(self) -> str:
        if self.plural == "jobs":
            return f"{self.obj['status'].get('succeeded', 0)}/{self.obj['spec'].get('completions') or 1}"
        return f"{_counts(self.obj)[1]}/{self.desired_replicas}" if self.can_restart else "—"

    @property
    def images(self) -> list[str]:
        spec = self.obj["spec"].get("jobTemplate", self.obj)["spec"]
        return [container.get("image", "") for container in spec["template"]["spec"]["containers"]]

    @property
    def selector(self) -> str:
        """The label selector of the workload's pods. It is empty for a CronJob."""
        return selector_text(self.obj["spec"].get("selector", {}))

    @property
    def resource(self) -> str:
        return f"{self.plural}.{'batch' if self.plural.endswith('jobs') else 'apps'}"


def selector_text(selector: Object) -> str:
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    for term in selector.get("matchExpressions", []):
        terms.append(forms[term["operator"]].format(term["key"], ",".join(term.get("values", []))))
    return ",".join(terms)


def selects(selector: Object, labels: dict[str, str]) -> bool:
    for term in selector.get("matchExpressions", []):
        is_there = labels.get(term["key"]) in term["values"] if term.get("values") else term["key"] in labels
        if is_there != (term["operator"] in ("In", "Exists")):
            return False
    return bool(selector.get("matchLabels", {}).items() <= labels.items())


def owners_of(obj: Object) -> set[tuple[str, str, str]]:
    meta = obj["metadata"]
    return {(owner["kind"], meta["namespace"], owner["name"]) for owner in meta.get("ownerReferences", [])}


def is_owned(obj: Object, owner_uids: Collection[str]) -> bool:
    return any(owner["uid"] in owner_uids for owner in obj["metadata"].get("ownerReferences", ()))


def owning_workloads(pods: Iterable[Pod], workloads: list[Workload]) -> list[Workload]:
    """Returns the workloads that own these pods, directly or through a Job."""
    keys = {key for pod in pods for key in pod.owners}
    keys |= {key for workload in workloads if workload.key in keys for key in owners_of(workload.obj)}
    return [workload for workload in workloads if workload.key in keys]


def normalize_events(events: Iterable[Object]) -> list[Object]:
    """Sorts events newest first, and gives each a `time` and a `count`, which writers put in different fields."""
    normalized = []
    for event in events:
        series = event.get("series") or {}
        times = (series.get("lastObservedTime"), event.get("lastTimestamp"), event.get("eventTime"))
        time = next(filter(None, times), event["metadata"]["creationTimestamp"])
        normalized.append({**event, "time": f"{time[:19]}Z", "count": series.get("count") or event.get("count") or 1})
    return sorted(normalized, key=lambda event: event["time"], reverse=True)


def _is_terminating(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def condition(obj: Object, type: str, status: str) -> Object:
    conditions = obj["status"].get("conditions", [])
    return next((entry for entry in conditions if entry["type"] == type and entry["status"] == status), {})


def _containers(pod: Object) -> Iterator[Container]:
    for key, statuses in (("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")):
        by_name = {status["name"]: status for status in pod["status"].get(statuses, [])}
        for spec in pod["spec"].get(key, []):
            status = by_name.get(spec["name"], {})
            last = status.get("lastState", {}).get("terminated")
            yield Container(
                spec["name"],
                spec.get("image", ""),
                key == "initContainers",
                _container_state(status),
                status.get("restartCount", 0),
                _describe_exit(last) if last else "",
            )


def _container_state(status: Object) -> State:
    state = status.get("state", {})
    if terminated := state.get("terminated"):
        if terminated["exitCode"]:
            return State(terminated.get("reason") or "Error", "bad", _describe_exit(terminated))
        return State("Completed", "good")
    if "running" in state:
        return State("Running", "good") if status["ready"] else State("Not ready", "busy")
    reason = state.get("waiting", {}).get("reason")
    if not reason or reason in STARTING:
        return State("Starting", "busy") if reason else State("Pending", "idle")
    message = state["waiting"].get("message", "")
    if reason == "CrashLoopBackOff" and (last := status.get("lastState", {}).get("terminated")):
        message = f"{_describe_exit(last)} {message}".strip()  # the kubelet says only how long it waits
    return State(reason, "bad", message)


def _describe_exit(terminated: Object) -> str:
    reason = f" ({terminated['reason']})" if terminated.get("reason") not in (None, "Error", "Completed") else ""
    return f"Exited with code {terminated['exitCode']}{reason}. {terminated.get('message', '')}".strip()


def _pod_state(pod: Object) -> State:
    status, containers = pod["status"], list(_containers(pod))
    if _is_terminating(pod):
        return State("Terminating", "busy")
    if status.get("phase") == "Succeeded":
        return State("Completed", "good")
    if status.get("reason"):
        return State(status["reason"], "bad", status.get("message", ""))
    if unscheduled := condition(pod, "PodScheduled", "False"):
        reason = unscheduled.get("reason", "Pending")
        return State(reason, "idle" if reason == "SchedulingGated" else "bad", unscheduled.get("message", ""))
    if failing := next((container.state for container in containers if container.state.tone == "bad"), None):
        return failing
    if status.get("phase") == "Running":
        is_ready = condition(pod, "Ready", "True")
        note = condition(pod, "Ready", "False").get("message", "")
        return State("Running", "good") if is_ready else State("Not ready", "busy", note)
    if status.get("phase") == "Pending":
        return State("Starting", "busy") if pod["spec"].get("nodeName") else State("Pending", "idle")
    return State(status.get("phase", "Unknown"), "bad")


def _counts(obj: Object) -> tuple[int, int, int]:
    """Returns the numbers of desired, ready and updated pods."""
    status = obj["status"]
    if "replicas" in obj["spec"]:
        return obj["spec"]["replicas"], status.get("readyReplicas", 0), status.get("updatedReplicas", 0)
    return (
        status.get("desiredNumberScheduled", 0),
        status.get("numberReady", 0),
        status.get("updatedNumberScheduled", 0),
    )


def _replicated_state(obj: Object) -> State:
    desired, ready, updated = _counts(obj)
    if failure := condition(obj, "ReplicaFailure", "True") or condition(obj, "Progressing", "False"):
        return State("Failing", "bad", failure.get("message", ""))
    if obj["spec"].get("paused"):
        return State("Paused", "off")
    strategy = obj["spec"].get("updateStrategy", {})
    is_held_back = strategy.get("type") == "OnDelete" or strategy.get("rollingUpdate", {}).get("partition")
    is_observed = obj["status"].get("observedGeneration") == obj["metadata"].get("generation")
    if not is_observed or obj["status"].get("replicas", desired) > desired or (updated < desired and not is_held_back):
        return State("Updating", "busy")
    if ready < desired:
        message = f"{desired - ready} of its pods are not ready." if desired - ready > 1 else "One pod is not ready."
        return State("Degraded" if ready else "Unavailable", "bad", message)
    if not desired and "replicas" not in obj["spec"]:
        return State("No nodes", "off", "No node fits its node selector, affinity and tolerations.")
    return State("Ready", "good") if desired else State("Stopped", "off")


def _job_state(job: Object) -> State:
    if failure := condition(job, "Failed", "True"):
        return State("Failed", "bad", failure.get("message", ""))
    if condition(job, "Complete", "True"):
        return State("Completed", "good")
    if job["spec"].get("suspend"):
        return State("Suspended", "off")
    return State("Running", "busy") if job["status"].get("active") else State("Pending", "idle")


def _cron_job_state(cron_job: Object) -> State:
    if cron_job["spec"].get("suspend"):
        return State("Suspended", "off")
    label, tone = ("Running", "busy") if cron_job["status"].get("active") else ("Scheduled", "idle")
    return State(label, tone, cron_job["spec"]["schedule"])
