"""Accepts the ranges and endpoints that a member reports every ten seconds. They are nearly always unchanged."""

from datetime import timedelta
from typing import Any

import msgspec
from django.utils import timezone

from clusters.edge.models import EdgeCluster
from clusters.edge.models.clusters import REPORTING
from clusters.edge.values import addresses, endpoints
from console.core.resource import writes
from console.core.resource.queue import wake
from console.core.values.conditions import storable
from console.core.values.problems import Invalid, Problem

from . import limits
from .calls import Call, Refusal, Response

HEARTBEAT_WRITE_INTERVAL = timedelta(minutes=1)
ENDPOINT_KEYS = frozenset(key.lower() for key in endpoints.EndpointInput.spellings())


def put_cluster(call: Call, caller: EdgeCluster) -> Response:
    spec = _lower_case(_lower_case(_decoded(call)).get("spec"))
    return _accept(caller, spec.get("cidrs") or [], spec.get("endpoints"))


def put_endpoints(call: Call, caller: EdgeCluster) -> Response:
    return _accept(caller, caller.cidrs, _decoded(call))


def _accept(caller: EdgeCluster, cidrs: Any, given: Any) -> Response:
    try:
        if not (isinstance(given, list) and given):
            raise Invalid(Problem("endpoints", "At least one endpoint is required."))
        known = [_without_unknown_keys(endpoint) for endpoint in given[: endpoints.MAX_ENDPOINTS + 1]]
        reported = (
            addresses.parse_field(addresses.parse_range, cidrs, "cidrs"),
            endpoints.parse(known, caller.name, "endpoints"),
        )
        if reported != (caller.cidrs, caller.endpoints):
            limits.CHANGES.spend(caller.pk)
            with writes.editing(None, caller) as current:
                current.cidrs, current.endpoints = reported
                writes.save(None, current, reason="Reported")
    except Invalid as invalid:
        message = storable(" ".join(f"{problem.field}: {problem.message}" for problem in invalid.problems[:3]))
        _record_report(caller, message)
        raise Refusal(400, message) from None
    _record_report(caller, "")
    return Response(204)


def _record_report(caller: EdgeCluster, refusal: str) -> None:
    """A plain heartbeat is not published to open pages, which refresh by themselves soon enough."""
    now, reporting = timezone.now(), caller.condition(REPORTING)
    has_changed = refusal != caller.refusal or reporting.reason != ("Refused" if refusal else REPORTING)
    if has_changed or not caller.reported_at or now - caller.reported_at > HEARTBEAT_WRITE_INTERVAL:
        EdgeCluster.objects.filter(pk=caller.pk).update(reported_at=now, refusal=refusal)
    if has_changed:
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
    """A later FabEdge may send more keys."""
    return {key: value for key, value in _lower_case(given).items() if key in ENDPOINT_KEYS}
