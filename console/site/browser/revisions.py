"""The history of a Deployment, a StatefulSet or a DaemonSet, and its rollback."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass

from clusters.kubectl.rights import Refused
from console.site.workloads.objects import Object, Pod, is_owned, selector_text

from .client import Client
from .discovery import CONTROLLER_REVISIONS, REPLICA_SETS, Resource

WITH_HISTORY = ("deployments.apps", "statefulsets.apps", "daemonsets.apps")
NUMBER = "deployment.kubernetes.io/revision"
CAUSE = "kubernetes.io/change-cause"


@dataclass(frozen=True)
class Revision:
    number: int
    created_at: str
    cause: str
    template: Object

    @property
    def images(self) -> list[str]:
        return [container.get("image", "") for container in self.template["spec"]["containers"]]


def of(client: Client, workload: Object) -> list[Revision]:
    """Newest first."""
    holder = REPLICA_SETS if workload["kind"] == "Deployment" else CONTROLLER_REVISIONS
    found = []
    for item in client.listing(holder, labelSelector=selector_text(workload["spec"]["selector"])).items:
        meta = item["metadata"]
        annotations = meta.get("annotations", {})
        number = str(item.get("revision") or annotations.get(NUMBER, ""))
        if number.isdecimal() and is_owned(item, [workload["metadata"]["uid"]]):
            template = normalized(item.get("data", item)["spec"]["template"])
            found.append(Revision(int(number), meta["creationTimestamp"], annotations.get(CAUSE, ""), template))
    return sorted(found, key=lambda revision: revision.number, reverse=True)


def normalized(template: Object) -> Object:
    """Without what the controller adds to its copy."""
    result = copy.deepcopy(template)
    result.pop("$patch", None)
    result["metadata"].pop("creationTimestamp", None)
    result["metadata"].get("labels", {}).pop("pod-template-hash", None)
    return result


def obstacles(workload: Object, pods: Iterable[Pod]) -> list[str]:
    """A StatefulSet waits for a broken pod to turn ready, even after a rollback has removed the cause."""
    if workload["kind"] != "StatefulSet" or workload["spec"].get("podManagementPolicy") == "Parallel":
        return []
    return [
        f"The pod {pod.meta['name']} has another revision, and is not replaced while it is failing. Delete it to go on."
        for pod in pods
        if pod.state.tone == "bad"
        and is_owned(pod.obj, [workload["metadata"]["uid"]])
        and pod.meta.get("labels", {}).get("controller-revision-hash") != workload["status"].get("updateRevision")
    ]


def roll_back(client: Client, resource: Resource, workload: Object, number: str) -> None:
    revision = next((each for each in of(client, workload) if str(each.number) == number), None)
    if revision is None:
        raise Refused(409, f"It has no revision {number[:20]} any more. A revision that returns gets a new number.")
    if workload["spec"].get("paused"):
        raise Refused(409, "It is paused, so a rollback would not reach its pods. Resume it first.")
    if revision.template == normalized(workload["spec"]["template"]):
        raise Refused(409, f"It has revision {number} already.")
    meta = workload["metadata"]
    annotations = {key: value for key, value in meta.get("annotations", {}).items() if key != CAUSE}
    patch = [
        {"op": "test", "path": "/metadata/uid", "value": meta["uid"]},
        {"op": "test", "path": "/metadata/generation", "value": meta["generation"]},
        {"op": "replace", "path": "/spec/template", "value": revision.template},
        {
            "op": "add",
            "path": "/metadata/annotations",
            "value": annotations | ({CAUSE: revision.cause} if revision.cause else {}),
        },
    ]
    client.write("PATCH", resource.path(client.namespace, meta["name"]), patch, "application/json-patch+json")
