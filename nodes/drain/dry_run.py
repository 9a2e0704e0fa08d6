"""A dry run of drains: finds the pods and PodDisruptionBudgets that would block them, and evicts nothing."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from django.template.defaultfilters import pluralize
from lightkube.core.generic_client import ALL_NS
from lightkube.resources import core_v1, policy_v1

from clusters.kube.client import Api
from console.core.values import nested
from nodes.values.drain.options import DrainInput
from nodes.values.drain.plan import Pod, State, decide
from nodes.values.observations import ObservedNode
from nodes.values.scheduling import selectors

from . import eviction


class Blocker(nested.Settings):
    node: str
    #: NAMESPACE/NAME. `budget` names a PodDisruptionBudget in the same form.
    pod: str
    budget: str = ""
    cause: str
    #: Identifies the blocker in stored approvals. It stays the same when the pod is replaced or moves.
    key: str


async def find_blockers(
    api: Api,
    batches: Sequence[Mapping[str, DrainInput]],
    *,
    returning: Collection[str] = (),
    is_replacing: bool = False,
) -> list[Blocker]:
    """Find what would block the drains. Each batch maps the nodes that are drained together to their options.

    The nodes in `returning` are only cordoned for now. With `is_replacing`, a new node takes each node's pods.
    """
    names = {name for batch in batches for name in batch}
    if not names:
        return []
    pods = [pod async for pod in api.list(core_v1.Pod, namespace=ALL_NS) if pod.spec and pod.spec.nodeName in names]
    budgets = [budget async for budget in api.list(policy_v1.PodDisruptionBudget, namespace=ALL_NS)]
    schedulable = set()
    async for live in api.list(core_v1.Node):
        name, node = str(live.metadata and live.metadata.name), ObservedNode.of(live)
        if name in returning or (node.is_schedulable_worker and node.reports("Ready")):
            schedulable.add(name)
    daemon_sets = await eviction.daemon_sets_of(api, map(Pod.of, pods))
    result = []
    for batch in batches:
        evicted = [pod for pod in pods if pod.spec and pod.spec.nodeName in batch]
        has_room = is_replacing or bool(schedulable - batch.keys())
        result += blockers_of_batch(evicted, budgets, batch, daemon_sets, has_room=has_room)
    return result


def blockers_of_batch(
    pods: Iterable[Any],
    budgets: Collection[Any],
    options: Mapping[str, DrainInput],
    daemon_sets: Collection[tuple[str, str]],
    *,
    has_room: bool,
) -> list[Blocker]:
    """Return the blockers of one batch. `has_room` says whether evicted pods have another node to run on."""
    result = []
    unavailable = Counter[str]()
    for raw in sorted(pods, key=lambda pod: (pod.spec.nodeName, pod.metadata.namespace, pod.metadata.name)):
        pod, node = Pod.of(raw), raw.spec.nodeName
        title = f"{pod.namespace}/{pod.name}"
        state, reason = decide(pod, options[node], daemon_sets)
        if state == State.REFUSED:
            owner = next((ref.name for ref in raw.metadata.ownerReferences or () if ref.controller), pod.name)
            result.append(Blocker(node=node, pod=title, cause=reason, key=f"pods of {pod.namespace}/{owner}"))
        if state == State.SKIPPED or pod.is_finished or pod.deletion_deadline or raw.status.phase == "Pending":
            continue
        covering = [budget for budget in budgets if _covers(budget, raw)]
        for budget in covering:
            name = f"{pod.namespace}/{budget.metadata.name}"
            if not has_room:
                unavailable[name] += 1
            if cause := _violation(budget, raw, len(covering), unavailable[name]):
                result.append(Blocker(node=node, pod=title, budget=name, cause=cause, key=f"budget {name}"))
    return result


def _violation(budget: Any, pod: Any, budget_count: int, unavailable: int) -> str:
    """Say why the PodDisruptionBudget would refuse the pod's eviction, or return "" if it would not."""
    subject, status = f"PodDisruptionBudget {budget.metadata.name}", budget.status
    if budget_count > 1:
        return f"{subject} is one of {budget_count} that select the pod, and Kubernetes evicts no such pod."
    healthy, needed, allowed = 0, 1, 0
    if status:
        healthy, needed, allowed = status.currentHealthy, status.desiredHealthy, status.disruptionsAllowed
    is_ready = any(entry.type == "Ready" and entry.status == "True" for entry in pod.status.conditions or ())
    if not is_ready and (budget.spec.unhealthyPodEvictionPolicy == "AlwaysAllow" or healthy >= needed > 0):
        return ""
    if not allowed:
        return f"{subject} allows no disruption: it needs {needed} healthy pod{pluralize(needed)}, and has {healthy}."
    if unavailable > allowed:
        limit = f"{subject} allows {allowed} unavailable pod{pluralize(allowed)}"
        return f"{limit}, and there is no other node for evicted pods to start on."
    return ""


def _covers(budget: Any, pod: Any) -> bool:
    if budget.metadata.namespace != pod.metadata.namespace or not budget.spec or budget.spec.selector is None:
        return False
    return selectors.matches(msgspec.to_builtins(budget.spec.selector), pod.metadata.labels or {})
