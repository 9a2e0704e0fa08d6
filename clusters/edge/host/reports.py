"""Takes what a member says of itself, every ten seconds. Nearly always that is nothing new."""

from datetime import timedelta
from typing import Any

import msgspec
from django.utils import timezone

from clusters.edge import endpoints, values
from clusters.edge.models import EdgeCluster
from clusters.edge.models.clusters import REPORTING
from console.core.resource import writes
from console.core.resource.queue import wake
from console.core.values.conditions import storable
from console.core.values.problems import Invalid, Problem

from . import limits
from .calls import Answer, Call, Refusal

NOTED_EVERY = timedelta(minutes=1)
ENDPOINT_KEYS = frozenset(key.lower() for key in endpoints.Endpoint.spellings())


def put_cluster(call: Call, caller: EdgeCluster) -> Answer:
    spec = _lower_case(_lower_case(_decoded(call)).get("spec"))
    return _take(caller, spec.get("cidrs") or [], spec.get("endpoints"))


def put_endpoints(call: Call, caller: EdgeCluster) -> Answer:
    return _take(caller, caller.cidrs, _decoded(call))


def _take(caller: EdgeCluster, cidrs: Any, ends: Any) -> Answer:
    try:
        if not (isinstance(ends, list) and ends):
            raise Invalid(Problem("endpoints", "At least one endpoint is required."))
        known = [_without_unknown_keys(each) for each in ends[: endpoints.MAX_ENDPOINTS + 1]]
        stated = values.listed(values.as_range, cidrs, "cidrs"), endpoints.parse(known, caller.name, "endpoints")
        if stated != (caller.cidrs, caller.endpoints):
            limits.CHANGES.spend(caller.pk)
            with writes.editing(None, caller) as current:
                current.cidrs, current.endpoints = stated
                writes.save(None, current, reason="Reported")
    except Invalid as invalid:
        message = storable(" ".join(f"{each.field}: {each.message}" for each in invalid.problems[:3]))
        _note(caller, message)
        raise Refusal(400, message) from None
    _note(caller, "")
    return Answer(204)


def _note(caller: EdgeCluster, refusal: str) -> None:
    """No page is told of a mere heartbeat. Each fetches itself again soon enough."""
    now, reporting = timezone.now(), caller.condition(REPORTING)
    is_news = refusal != caller.refusal or reporting.reason != ("Refused" if refusal else REPORTING)
    if is_news or not caller.reported_at or now - caller.reported_at > NOTED_EVERY:
        EdgeCluster.objects.filter(pk=caller.pk).update(reported_at=now, refusal=refusal)
    if is_news:
        wake(caller)


def _decoded(call: Call) -> Any:
    try:
        return msgspec.json.decode(call.body)
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise Refusal(400, "The body is not valid JSON.") from None


def _lower_case(given: Any) -> dict[str, Any]:
    """Keys match in any letter case, as in Go. So the `endPoints` of FabEdge 0.5 is read too."""
    return {key.lower(): value for key, value in given.items()} if isinstance(given, dict) else {}


def _without_unknown_keys(given: Any) -> Any:
    """A later FabEdge may say more."""
    return {key: value for key, value in _lower_case(given).items() if key in ENDPOINT_KEYS}
