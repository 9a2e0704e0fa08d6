"""The six routes of FabEdge's host API."""

from collections.abc import Callable

from django.http import Http404

from clusters.edge.mesh.graph import Mesh
from clusters.edge.models import Authority, EdgeCluster
from console.core.values import origin
from console.core.values.problems import Conflict

from . import callers, enrolment, limits, reports
from .calls import Call, Refusal, Response

CHANNEL = "edge"
CA_CERT, SIGN_CERT = "/api/ca-cert", "/api/sign-cert"


def _peers(call: Call, caller: EdgeCluster) -> Response:
    mesh = Mesh.of(caller.tenant_id)
    if caller.name not in mesh.clusters:
        raise Http404
    body = {
        "communities": {name: sorted(members) for name, members in mesh.communities_of(caller.name).items()},
        "endpoints": [end.stored() for end in mesh.peers_of(caller.name)],
    }
    return Response.json({key: value for key, value in body.items() if value})


def _cidrs(call: Call, caller: EdgeCluster) -> Response:
    return Response.json(dict(EdgeCluster.in_mesh(caller.tenant_id).exclude(cidrs=[]).values_list("name", "cidrs")))


#: Each path's method and, for those that need a credential, its view.
ROUTES: dict[str, tuple[str, Callable[[Call, EdgeCluster], Response] | None]] = {
    CA_CERT: ("GET", None),
    SIGN_CERT: ("POST", enrolment.sign),
    "/api/cluster": ("PUT", reports.put_cluster),
    "/api/endpoints": ("PUT", reports.put_endpoints),
    "/api/endpoints-and-communities": ("GET", _peers),
    "/api/cidrs": ("GET", _cidrs),
}


def handle(call: Call) -> Response:
    try:
        with origin.coming_from(origin.Origin(CHANNEL, call.address)):
            return _route(call)
    except Refusal as refusal:
        return refusal.response
    except (Http404, Conflict):
        return Refusal(404, "This cluster has just been deleted.").response


def _route(call: Call) -> Response:
    if call.path not in ROUTES:
        raise Refusal(404, "FabEdge's host API has no such route.")
    method, view = ROUTES[call.path]
    if call.method != method:
        raise Refusal(405, f"This route takes only {method}.")
    if not view:
        limits.UNAUTHENTICATED.spend(call.address)
        return Response.text(Authority.objects.values_list("certificate", flat=True).get(tenant__name=call.tenant_name))
    caller = _caller(call)
    limits.CALLS.spend(caller.pk)
    callers.check_header(call, caller)
    origin.identify(f"FabEdge member {caller}")
    return view(call, caller)


def _caller(call: Call) -> EdgeCluster:
    if call.path == SIGN_CERT and not call.certificate:
        limits.UNAUTHENTICATED.spend(call.address)
        return callers.by_token(call)
    try:
        return callers.by_certificate(call)
    except Refusal:
        limits.UNAUTHENTICATED.spend(call.address)
        raise
