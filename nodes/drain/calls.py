"""A drain's calls to the API server."""

import asyncio
from collections.abc import Iterable
from typing import Any

from lightkube.core.generic_client import ALL_NS
from lightkube.resources import apps_v1, core_v1
from lightkube.types import PatchType

from clusters.kube.client import Api
from console.core.values.conditions import storable
from nodes.values.drain.plan import Pod, State
from nodes.values.drain.progress import Departure

AT_ONCE = 10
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


async def evict(api: Api, pods: list[Departure], grace_period: int) -> None:
    """Ask once for each, and note the answer in it."""
    for start in range(0, len(pods), AT_ONCE):
        batch = (_evict(api, pod, grace_period) for pod in pods[start : start + AT_ONCE])
        for result in await asyncio.gather(*batch, return_exceptions=True):
            if result:
                raise result


async def _evict(api: Api, pod: Departure, grace_period: int) -> None:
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
    answer = await api.http.post(f"api/v1/namespaces/{pod.namespace}/pods/{pod.name}/eviction", json=eviction)
    if answer.is_success:
        pod.become(State.STOPPING)
    else:
        # Even for 404: only the next listing says that a pod is gone.
        pod.become(State.HELD, _objection(answer))


def _objection(answer: Any) -> str:
    try:
        status = answer.json()
        causes = status.get("details", {}).get("causes", [])
        budgets = [cause["message"] for cause in causes if cause.get("reason") == "DisruptionBudget"]
        text = budgets[0] if budgets else f"Its eviction was turned down: {status['message']}"
    except (ValueError, KeyError, AttributeError):
        text = f"Its eviction was answered with {answer.status_code}"
    return f"{' '.join(storable(text).split())[:MAX_NOTE_LENGTH].rstrip('.')}."
