"""Why a pod does not start, and which pods a workload has."""

from dataclasses import replace

from django.utils import timezone

from console.site.browser import revisions
from console.site.browser.client import Client
from console.site.browser.discovery import EVENTS, JOBS, PODS, REPLICA_SETS
from console.site.workloads import causes, objects, usage
from console.site.workloads.objects import Object, Pod, Workload

from .base import MAX_ROWS, Insight


def of_pod(client: Client, obj: Object, events: list[Object]) -> Insight:
    pod, name = Pod.of(obj), obj["metadata"]["name"]
    state = pod.state
    if cause := causes.from_events(pod, events):
        state = replace(state, message=cause)
    measured = usage.read(client.acting, client.namespace, fieldSelector=f"metadata.name={name}")
    used = {
        container.get("name"): usage.total([container])
        for each in measured
        for container in each.get("containers") or ()
    }
    node = client.scope.cluster.nodes.for_user(client.user).filter(name=obj["spec"].get("nodeName")).first()
    return Insight("pod", {"pod": pod, "used": used, "node": node}, state)


def of_workload(client: Client, obj: Object, events: list[Object]) -> Insight:
    workload = Workload.of(f"{obj['kind'].lower()}s", obj)
    jobs: list[Workload] = []
    selector = workload.selector
    if workload.plural == "cronjobs":
        every_job = (Workload.of("jobs", job) for job in client.listing(JOBS).items)
        jobs = [job for job in every_job if workload.key in objects.owners_of(job.obj)]
        jobs = sorted(jobs, key=lambda job: job.meta["creationTimestamp"], reverse=True)[:MAX_ROWS]
        selector = f"job-name in ({','.join(job.meta['name'] for job in jobs)})" if jobs else ""
    pods = _own_pods(client, obj, jobs, selector) if selector else []
    if causes.needs_cause(workload):
        warnings = client.listing(EVENTS, fieldSelector="type=Warning").items
        workload, *jobs = causes.with_causes([workload, *jobs], pods, warnings, timezone.now())
    names = {pod.meta["name"] for pod in pods}
    selected = usage.read(client.acting, client.namespace, labelSelector=selector) if pods else []
    measured = [pod for pod in selected if pod["metadata"]["name"] in names]
    facts = {
        "workload": workload,
        "jobs": jobs,
        "pods": sorted(pods, key=lambda pod: pod.rank)[:MAX_ROWS],
        "more_pods": selector if len(pods) > MAX_ROWS else "",
        "used": {pod["metadata"]["name"]: usage.of_pods([pod]) for pod in measured},
        "total": usage.of_pods(measured),
    }
    notes = [("bad", text) for text in revisions.obstacles(obj, pods)]
    return Insight("workload", facts, workload.state, notes)


def _own_pods(client: Client, workload: Object, jobs: list[Workload], selector: str) -> list[Pod]:
    """Other pods may have the same labels."""
    owners = {workload["metadata"]["uid"], *(job.meta["uid"] for job in jobs)}
    if workload["kind"] == "Deployment":
        replica_sets = client.listing(REPLICA_SETS, only_metadata=True, labelSelector=selector).items
        owners |= {each["metadata"]["uid"] for each in replica_sets if objects.is_owned(each, owners)}
    return [Pod.of(pod) for pod in client.listing(PODS, labelSelector=selector).items if objects.is_owned(pod, owners)]
