"""Why a pod does not start, and which pods a workload has."""

from dataclasses import replace

from django.utils import timezone

from console.site.browser.client import Client
from console.site.browser.discovery import EVENTS, JOBS, PODS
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
    listing = client.listing(PODS, labelSelector=selector) if selector else None
    pods = [Pod.of(pod) for pod in listing.items] if listing else []
    if causes.needs_cause(workload):
        warnings = client.listing(EVENTS, fieldSelector="type=Warning").items
        workload, *jobs = causes.with_causes([workload, *jobs], pods, warnings, timezone.now())
    measured = usage.read(client.acting, client.namespace, labelSelector=selector) if pods else []
    facts = {
        "workload": workload,
        "jobs": jobs,
        "pods": sorted(pods, key=lambda pod: pod.rank)[:MAX_ROWS],
        "more_pods": selector if len(pods) > MAX_ROWS else "",
        "used": {pod["metadata"]["name"]: usage.of_pods([pod]) for pod in measured},
        "total": usage.of_pods(measured),
    }
    return Insight("workload", facts, workload.state)
