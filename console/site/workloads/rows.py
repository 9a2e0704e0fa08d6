"""What a page says of a pod, a workload or an event, from the object as the API server gives it. Pure."""

from collections.abc import Iterable, Iterator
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
#: The reasons for a container to wait that mend themselves.
STARTING = ("ContainerCreating", "PodInitializing")


@dataclass(frozen=True)
class State:
    word: str
    tone: str
    note: str = ""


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
        """What is wrong comes first."""
        return self.state.word != "Failing", self.state.tone != "bad", self.meta["namespace"], self.meta["name"]


@dataclass(frozen=True)
class Container:
    name: str
    image: str
    is_init: bool
    state: State
    restarts: int
    #: How its last run ended, if it has been restarted.
    last_end: str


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
        return f"{sum(each['ready'] for each in statuses)}/{len(self.obj['spec']['containers'])}"

    @property
    def restarts(self) -> int:
        return sum(each.restarts for each in self.containers)

    @property
    def owners(self) -> set[tuple[str, str, str]]:
        """The kind, namespace and name of each. A Deployment stands for its ReplicaSet."""
        suffix, found = f"-{self.meta.get('labels', {}).get('pod-template-hash')}", set()
        for kind, namespace, name in owners_of(self.obj):
            is_deployed = kind == "ReplicaSet" and name.endswith(suffix)
            found.add(("Deployment", namespace, name.removesuffix(suffix)) if is_deployed else (kind, namespace, name))
        return found

    @property
    def default_container(self) -> str:
        named = self.meta.get("annotations", {}).get("kubectl.kubernetes.io/default-container")
        known = [each["name"] for each in self.obj["spec"]["containers"]]
        return str(named if named in known else known[0])


class Workload(Row):
    @classmethod
    def of(cls, plural: str, obj: Object) -> "Workload":
        judge = {"jobs": _job_state, "cronjobs": _schedule_state}.get(plural, _replicated_state)
        return cls(plural, obj, State("Terminating", "busy") if _is_going(obj) else judge(obj))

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
    def wanted(self) -> int:
        return _counts(self.obj)[0]

    @property
    def ready(self) -> str:
        if self.plural == "jobs":
            return f"{self.obj['status'].get('succeeded', 0)}/{self.obj['spec'].get('completions') or 1}"
        return f"{_counts(self.obj)[1]}/{self.wanted}" if self.can_restart else "—"

    @property
    def images(self) -> list[str]:
        spec = self.obj["spec"].get("jobTemplate", self.obj)["spec"]
        return [each.get("image", "") for each in spec["template"]["spec"]["containers"]]

    @property
    def selector(self) -> str:
        """Of its pods. A CronJob has none."""
        selector = self.obj["spec"].get("selector", {})
        terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
        forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
        for each in selector.get("matchExpressions", []):
            terms.append(forms[each["operator"]].format(each["key"], ",".join(each.get("values", []))))
        return ",".join(terms)


def owners_of(obj: Object) -> set[tuple[str, str, str]]:
    meta = obj["metadata"]
    return {(each["kind"], meta["namespace"], each["name"]) for each in meta.get("ownerReferences", [])}


def behind(pods: Iterable[Pod], workloads: list[Workload]) -> list[Workload]:
    """Those that the pods belong to."""
    keys = {key for pod in pods for key in pod.owners}
    keys |= {key for each in workloads if each.key in keys for key in owners_of(each.obj)}
    return [each for each in workloads if each.key in keys]


def events(objects: Iterable[Object]) -> list[Object]:
    """Newest first, each with a `time` and a `count`, wherever its writer put them."""
    found = []
    for each in objects:
        series = each.get("series") or {}
        times = (series.get("lastObservedTime"), each.get("lastTimestamp"), each.get("eventTime"))
        time = next(filter(None, times), each["metadata"]["creationTimestamp"])
        found.append({**each, "time": f"{time[:19]}Z", "count": series.get("count") or each.get("count") or 1})
    return sorted(found, key=lambda each: each["time"], reverse=True)


def _is_going(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def condition(obj: Object, type: str, status: str) -> Object:
    found = (each for each in obj["status"].get("conditions", []) if (each["type"], each["status"]) == (type, status))
    return next(found, {})


def _containers(pod: Object) -> Iterator[Container]:
    for key, statuses in (("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")):
        by_name = {each["name"]: each for each in pod["status"].get(statuses, [])}
        for spec in pod["spec"].get(key, []):
            status = by_name.get(spec["name"], {})
            last = status.get("lastState", {}).get("terminated")
            yield Container(
                spec["name"],
                spec.get("image", ""),
                key == "initContainers",
                _container_state(status),
                status.get("restartCount", 0),
                _end(last) if last else "",
            )


def _container_state(status: Object) -> State:
    state = status.get("state", {})
    if ended := state.get("terminated"):
        return (
            State(ended.get("reason") or "Error", "bad", _end(ended))
            if ended["exitCode"]
            else State("Completed", "good")
        )
    if "running" in state:
        return State("Running", "good") if status["ready"] else State("Not ready", "busy")
    reason = state.get("waiting", {}).get("reason")
    if not reason or reason in STARTING:
        return State("Starting", "busy") if reason else State("Pending", "idle")
    return State(reason, "bad", state["waiting"].get("message", ""))


def _end(ended: Object) -> str:
    reason = f" ({ended['reason']})" if ended.get("reason") not in (None, "Error", "Completed") else ""
    return f"Exited with code {ended['exitCode']}{reason}. {ended.get('message', '')}".strip()


def _pod_state(pod: Object) -> State:
    status, containers = pod["status"], list(_containers(pod))
    if _is_going(pod):
        return State("Terminating", "busy")
    if status.get("phase") == "Succeeded":
        return State("Completed", "good")
    if status.get("reason"):
        return State(status["reason"], "bad", status.get("message", ""))
    if unplaced := condition(pod, "PodScheduled", "False"):
        reason = unplaced.get("reason", "Pending")
        return State(reason, "idle" if reason == "SchedulingGated" else "bad", unplaced.get("message", ""))
    if failing := next((each.state for each in containers if each.state.tone == "bad"), None):
        return failing
    if status.get("phase") == "Running":
        is_ready = condition(pod, "Ready", "True")
        note = condition(pod, "Ready", "False").get("message", "")
        return State("Running", "good") if is_ready else State("Not ready", "busy", note)
    if status.get("phase") == "Pending":
        return State("Starting", "busy") if pod["spec"].get("nodeName") else State("Pending", "idle")
    return State(status.get("phase", "Unknown"), "bad")


def _counts(obj: Object) -> tuple[int, int, int]:
    """The pods that are wanted, ready and up to date."""
    status = obj["status"]
    if "replicas" in obj["spec"]:
        return obj["spec"]["replicas"], status.get("readyReplicas", 0), status.get("updatedReplicas", 0)
    return (
        status.get("desiredNumberScheduled", 0),
        status.get("numberReady", 0),
        status.get("updatedNumberScheduled", 0),
    )


def _replicated_state(obj: Object) -> State:
    wanted, ready, current = _counts(obj)
    if failure := condition(obj, "ReplicaFailure", "True") or condition(obj, "Progressing", "False"):
        return State("Failing", "bad", failure.get("message", ""))
    if obj["spec"].get("paused"):
        return State("Paused", "off")
    strategy = obj["spec"].get("updateStrategy", {})
    is_held_back = strategy.get("type") == "OnDelete" or strategy.get("rollingUpdate", {}).get("partition")
    is_seen = obj["status"].get("observedGeneration") == obj["metadata"].get("generation")
    if not is_seen or obj["status"].get("replicas", wanted) > wanted or (current < wanted and not is_held_back):
        return State("Updating", "busy")
    if ready < wanted:
        return State(
            "Degraded" if ready else "Unavailable",
            "bad",
            f"{wanted - ready} of its pods are not ready." if wanted - ready > 1 else "One pod is not ready.",
        )
    return State("Ready", "good") if wanted else State("Stopped", "off")


def _job_state(job: Object) -> State:
    if failure := condition(job, "Failed", "True"):
        return State("Failed", "bad", failure.get("message", ""))
    if condition(job, "Complete", "True"):
        return State("Completed", "good")
    if job["spec"].get("suspend"):
        return State("Suspended", "off")
    return State("Running", "busy") if job["status"].get("active") else State("Pending", "idle")


def _schedule_state(schedule: Object) -> State:
    if schedule["spec"].get("suspend"):
        return State("Suspended", "off")
    word, tone = ("Running", "busy") if schedule["status"].get("active") else ("Scheduled", "idle")
    return State(word, tone, schedule["spec"]["schedule"])
