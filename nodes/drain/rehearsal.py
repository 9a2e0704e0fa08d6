"""Says what would hold up the drains of some nodes, and evicts nothing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from lightkube.core.generic_client import ALL_NS
from lightkube.resources import core_v1, policy_v1

from clusters.kube.client import Api
from console.core.values import nested
from nodes.values.drain.options import DrainInput
from nodes.values.drain.plan import Pod, State, decide
from nodes.values.observations import ObservedNode

from . import calls


class Blocker(nested.Settings):
    node: str
    #: As NAMESPACE/NAME, and so is `budget`.
    pod: str
    budget: str = ""
    cause: str
    #: What an approval knows it by. It stays the same when the pod is replaced, or moves.
    key: str


async def rehearse(
    api: Api,
    batches: Sequence[Mapping[str, DrainInput]],
    *,
    returning: Collection[str] = (),
    is_replacing: bool = False,
) -> list[Blocker]:
    """The nodes of a batch, each with its options, are drained together.

    `returning` are cordoned only for now. With `is_replacing`, a new node is there for the pods of each.
    """
    options = {name: each for batch in batches for name, each in batch.items()}
    if not options:
        return []
    pods = [pod async for pod in api.list(core_v1.Pod, namespace=ALL_NS) if pod.spec and pod.spec.nodeName in options]
    budgets = [each async for each in api.list(policy_v1.PodDisruptionBudget, namespace=ALL_NS)]
    seen = {str(each.metadata and each.metadata.name): ObservedNode.of(each) async for each in api.list(core_v1.Node)}
    takers = {name for name, node in seen.items() if name in returning or (node.counts and node.reports("Ready"))}
    daemon_sets, found = await calls.daemon_sets_of(api, map(Pod.of, pods)), []
    for batch in batches:
        theirs = [pod for pod in pods if pod.spec and pod.spec.nodeName in batch]
        found += blockers(theirs, budgets, batch, daemon_sets, has_room=is_replacing or bool(takers - batch.keys()))
    return found


def blockers(
    pods: Iterable[Any],
    budgets: Collection[Any],
    options: Mapping[str, DrainInput],
    daemon_sets: Collection[tuple[str, str]],
    *,
    has_room: bool,
) -> list[Blocker]:
    """`has_room` says that evicted pods have another node to go to. Pure."""
    found, evicted = [], defaultdict[str, int](int)
    for raw in sorted(pods, key=lambda pod: (pod.spec.nodeName, pod.metadata.namespace, pod.metadata.name)):
        pod, node = Pod.of(raw), raw.spec.nodeName
        place = {"node": node, "pod": f"{pod.namespace}/{pod.name}"}
        state, note = decide(pod, options[node], daemon_sets)
        if state == State.REFUSED:
            owner = next((each.name for each in raw.metadata.ownerReferences or () if each.controller), pod.name)
            found.append({**place, "cause": note, "key": f"pods of {pod.namespace}/{owner}"})
        if state == State.SKIPPED or pod.is_finished or pod.due or raw.status.phase == "Pending":
            continue
        covering = [each for each in budgets if _covers(each, raw)]
        for budget in covering:
            name = f"{pod.namespace}/{budget.metadata.name}"
            evicted[name] += not has_room
            if cause := _objection(budget, raw, len(covering), evicted[name]):
                found.append({**place, "budget": name, "cause": cause, "key": f"budget {name}"})
    return [Blocker.model_validate(each) for each in found]


def _objection(budget: Any, pod: Any, covering: int, without_room: int) -> str:
    name, status = budget.metadata.name, budget.status
    if covering > 1:
        return f"The budget {name} is one of {covering} that cover it, and Kubernetes evicts no such pod."
    healthy, needed, allowed = (
        (status.currentHealthy, status.desiredHealthy, status.disruptionsAllowed) if status else (0, 1, 0)
    )
    is_ready = any(each.type == "Ready" and each.status == "True" for each in pod.status.conditions or ())
    if not is_ready and (budget.spec.unhealthyPodEvictionPolicy == "AlwaysAllow" or healthy >= needed > 0):
        return ""
    if not allowed:
        return f"The budget {name} allows no disruption: it needs {needed} healthy, and has {healthy}."
    if without_room > allowed:
        return f"The budget {name} allows {allowed} to be away, and there is no other node for them to start on."
    return ""


def _covers(budget: Any, pod: Any) -> bool:
    selector = budget.spec and budget.spec.selector
    is_near = budget.metadata.namespace == pod.metadata.namespace
    return is_near and selector is not None and all(_terms(selector, pod.metadata.labels or {}))


def _terms(selector: Any, labels: Mapping[str, str]) -> Iterator[bool]:
    yield (selector.matchLabels or {}).items() <= labels.items()
    for term in selector.matchExpressions or ():
        holds = labels.get(term.key) in term.values if term.values else term.key in labels
        yield holds == (term.operator in ("In", "Exists"))
