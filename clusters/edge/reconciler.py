"""Keeps a managed cluster's endpoints current, notices a silent member, and takes a cluster out of its mesh."""

from datetime import timedelta

from django.utils import timezone

from clusters.models import Cluster
from console.core.models import Event
from console.core.outcomes import Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion, writes
from console.core.resource.deletion import Finalizer
from console.core.values.conditions import Condition

from . import credentials, links, survey
from .endpoints import CONNECTOR
from .models import Certificate, EdgeCluster
from .models.clusters import DESCRIBED, REPORTING

SILENT_AFTER = timedelta(minutes=3)
#: Changes wake it. This is the net, and the pace of renewals.
RESURVEY_SECONDS = 600
#: How long a cluster's deletion waits for its tunnels to be taken down.
REPORT_TIMEOUT = timedelta(seconds=60)


def reconcile(edge_cluster: EdgeCluster, run: Run) -> float | None:
    credentials.authority_of(edge_cluster.tenant)
    if edge_cluster.cluster:
        _fill_in(edge_cluster, edge_cluster.cluster, run)
    reporting, silent_in = _reporting(edge_cluster)
    run.write(_described(edge_cluster), *reporting)
    delays = [silent_in]
    if edge_cluster.cluster:
        delays += [RESURVEY_SECONDS, *(install(edge_cluster, run) for install in links.installers)]
    return min((delay for delay in delays if delay is not None), default=None)


def _fill_in(edge_cluster: EdgeCluster, cluster: Cluster, run: Run) -> None:
    found = survey.of(cluster, edge_cluster.name, edge_cluster.cidrs)
    if found.needed_addresses != edge_cluster.needed_addresses:
        run.write(needed_addresses=found.needed_addresses)
    if edge_cluster.is_filled_in and (found.cidrs, found.endpoints) != (edge_cluster.cidrs, edge_cluster.endpoints):
        with writes.editing(None, edge_cluster) as current:
            if not current.deleted_at:
                saved = writes.save(None, current)  # which fills it in
                edge_cluster.cidrs, edge_cluster.endpoints = saved.cidrs, saved.endpoints
    if edge_cluster.is_built_here:
        own = Certificate.objects.filter(edge_cluster=edge_cluster)
        credentials.withdraw(edge_cluster, own.exclude(name__in=[end.name for end in edge_cluster.ends]))


def _described(edge_cluster: EdgeCluster) -> Condition:
    ends = edge_cluster.ends
    if edge_cluster.cluster_id and (found := edge_cluster.overlaps()):
        return Condition(DESCRIBED, False, "Overlap", f"{found[0]} The two are not linked meanwhile.")
    if not ends:
        advice = "Enrol a member with a join token, or enter its endpoints."
        if edge_cluster.is_filled_in:
            advice = f"Mark a node as a connector, or give it the label {survey.LABELS[CONNECTOR]}."
        elif edge_cluster.enrolled_at:
            advice = "Its member has yet to report them."
        return Condition(DESCRIBED, None, "NoEndpoints", f"It has no endpoints. {advice}")
    if edge_cluster.is_filled_in and not edge_cluster.cidrs:
        message = "Moorage cannot see this cluster's pod and service ranges. Edit it, and enter them."
        return Condition(DESCRIBED, None, "NoRanges", message)
    lacking = [f"{end.name} has no {' or '.join(end.lacks)}, so no peer is told of it." for end in ends if end.lacks]
    if len(lacking) == len(ends):
        return Condition(DESCRIBED, None, "Incomplete", lacking[0])
    return Condition(DESCRIBED, True, DESCRIBED, lacking[0] if lacking else "")


def _reporting(edge_cluster: EdgeCluster) -> tuple[list[Condition], float | None]:
    """The condition, if a member has ever joined, and the seconds until it would count as silent."""
    if not edge_cluster.enrolled_at:
        had_one = edge_cluster.condition(REPORTING).reason
        return [Condition(REPORTING, None, "Revoked", "Its member's access is revoked.")] if had_one else [], None
    heard_at = max(edge_cluster.enrolled_at, edge_cluster.reported_at or edge_cluster.enrolled_at)
    if (left := (heard_at + SILENT_AFTER - timezone.now()).total_seconds()) <= 0:
        return [Condition(REPORTING, False, "Silent", "Its member has stopped reporting.")], None
    if edge_cluster.refusal:
        return [Condition(REPORTING, False, "Refused", f"Its member's report is refused. {edge_cluster.refusal}")], left
    if not edge_cluster.reported_at:
        return [Condition(REPORTING, None, "Enrolled", "Its member has enrolled, and has yet to report.")], left
    return [Condition(REPORTING, True, REPORTING)], left


def _take_down(edge_cluster: EdgeCluster, run: Run) -> None:
    credentials.withdraw(edge_cluster, Certificate.objects.filter(edge_cluster=edge_cluster))
    for install in links.installers:
        install(edge_cluster, run)


def _leave_mesh(cluster: Cluster, run: Run) -> None:
    """Hosts that are about to go anyway must not hold up their cluster's deletion."""
    with writes.exclusively(cluster):
        if not (found := EdgeCluster.objects.for_display().filter(cluster=cluster).first()):
            return
        if found.deleted_at and (found.is_stuck or timezone.now() - found.deleted_at > REPORT_TIMEOUT):
            message = f"Left the mesh without taking down its tunnels. {found.outcome.message}".strip()
            Event.record(cluster, "LeftMesh", message, warning=True)
            deletion.drop(found)
            return
        deletion.mark(found)
    raise Wait("Removing", f"Waiting for the edge cluster {found} to take down its tunnels.", seconds=2)


def _place_of(cluster: Cluster) -> list[str]:
    return [f"Its place in the mesh, as {each}" for each in EdgeCluster.objects.filter(cluster=cluster).only("name")]


TAKE_DOWN = Finalizer(
    "Taking down tunnels",
    _take_down,
    lambda edge_cluster: (
        [f"The tunnels and routes on the hosts of {edge_cluster.cluster}"] * edge_cluster.is_built_here
    ),
)
LEAVE_MESH = Finalizer("Leaving the mesh", _leave_mesh, _place_of)
