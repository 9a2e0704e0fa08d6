"""The API server calls of a drain: cordon a node, list its pods and evict them."""

import asyncio
from collections.abc import Iterable
from typing import Any

from lightkube.core.generic_client import ALL_NS
from lightkube.resources import apps_v1, core_v1
from lightkube.types import PatchType

from clusters.kube.client import Api
from console.core.values.conditions import storable
from nodes.values.drain.plan import Pod, State
from nodes.values.drain.progress import PodEviction

MAX_CONCURRENT_EVICTIONS = 10
MAX_NOTE_LENGTH = 400


def is_cordoned(node: Any) -> bool:
    return bool(node.spec and node.spec.unschedulable)


async def set_cordon(api: Api, node: Any, on: bool) -> None:
    if is_cordoned(node) != on:
        patch = {"spec": {"unschedulable": on or None}}
        await api.patch(core_v1.Node, node.metadata.name, patch, patch_type=PatchType.MERGE)


async def pods_on(api: Api, node: str) -> list[Pod]:
    return [Pod.of(pod) async for pod in api.list(core_v1.Pod, namespace=ALL_NS, fields={"spec.nodeName": node})]


async def daemon_sets_of(api: Api, pods: Iterable[Pod]) -> set[tuple[str, str]]:
    named = {(pod.namespace, pod.daemon_set) for pod in pods if pod.daemon_set}
    return {(namespace, name) for namespace, name in named if await api.find(apps_v1.DaemonSet, name, namespace)}


async def evict(api: Api, pods: list[PodEviction], grace_period: int) -> None:
    """Request each pod's eviction once, and record the result in its state."""
    for start in range(0, len(pods), MAX_CONCURRENT_EVICTIONS):
        batch = (_evict(api, pod, grace_period) for pod in pods[start : start + MAX_CONCURRENT_EVICTIONS])
        for result in await asyncio.gather(*batch, return_exceptions=True):
            if result:
                raise result


async def _evict(api: Api, pod: PodEviction, grace_period: int) -> None:
    # A StatefulSet's replacement has the same name, and may be on another node by now.
    options: dict[str, Any] = {"preconditions": {"uid": pod.uid}}
    if grace_period >= 0:
        options["gracePeriodSeconds"] = grace_period
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": options,
    }
    response = await api.http.post(f"api/v1/namespaces/{pod.namespace}/pods/{pod.name}/eviction", json=eviction)
    if response.is_success:
        pod.set_state(State.STOPPING)
    else:
        # This includes 404, because only the next listing proves that a pod is gone.
        pod.set_state(State.HELD, _refusal_message(response))


def _refusal_message(response: Any) -> str:
    try:
        status = response.json()
        causes = status.get("details", {}).get("causes", [])
        budgets = [cause["message"] for cause in causes if cause.get("reason") == "DisruptionBudget"]
        if budgets:
            text = budgets[0].replace("The disruption budget", "PodDisruptionBudget", 1)
        else:
            text = f"Its eviction was refused: {status['message']}"
    except (ValueError, KeyError, AttributeError):
        text = f"Its eviction failed with HTTP status {response.status_code}"
    return f"{' '.join(storable(text).split())[:MAX_NOTE_LENGTH].rstrip('.')}."
