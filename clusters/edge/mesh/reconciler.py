"""Reconciles an edge cluster: derives its endpoints, notices a silent member, and takes it out of the mesh."""

from datetime import timedelta

from django.utils import timezone

from clusters.edge.models import Certificate, EdgeCluster
from clusters.edge.models.clusters import DESCRIBED, REPORTING
from clusters.edge.pki import credentials
from clusters.edge.values.derived import LABELS, derive
from clusters.edge.values.endpoints import CONNECTOR
from clusters.models import Cluster
from console.core.models import Event
from console.core.outcomes import Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion, writes
from console.core.resource.deletion import Finalizer
from console.core.values.conditions import Condition

from . import links

SILENT_AFTER = timedelta(minutes=3)
#: Changes wake the reconciler. This interval is the fallback, and how often certificates are checked for renewal.
RESYNC_SECONDS = 600
#: How long a cluster's deletion waits for its tunnels to be taken down.
TEARDOWN_TIMEOUT = timedelta(seconds=60)


def reconcile(edge_cluster: EdgeCluster, run: Run) -> float | None:
    credentials.authority_of(edge_cluster.tenant)
    if edge_cluster.cluster:
        _refresh_derived(edge_cluster, edge_cluster.cluster, run)
    reporting, silent_in = _reporting_conditions(edge_cluster)
    run.write(_described_condition(edge_cluster), *reporting)
    delays = [silent_in]
    if edge_cluster.cluster:
        delays += [RESYNC_SECONDS, *(install(edge_cluster, run) for install in links.installers)]
    return min((delay for delay in delays if delay is not None), default=None)


def _refresh_derived(edge_cluster: EdgeCluster, cluster: Cluster, run: Run) -> None:
    derived = derive(cluster, edge_cluster.name, edge_cluster.cidrs)
    if derived.needed_addresses != edge_cluster.needed_addresses:
        run.write(needed_addresses=derived.needed_addresses)
    if edge_cluster.is_derived and (derived.cidrs, derived.endpoints) != (edge_cluster.cidrs, edge_cluster.endpoints):
        with writes.editing(None, edge_cluster) as current:
            if not current.deleted_at:
                saved = writes.save(None, current)  # admission derives the fields
                edge_cluster.cidrs, edge_cluster.endpoints = saved.cidrs, saved.endpoints
    if edge_cluster.uses_engine:
        own = Certificate.objects.filter(edge_cluster=edge_cluster)
        credentials.revoke_certificates(
            edge_cluster, own.exclude(name__in=[endpoint.name for endpoint in edge_cluster.tunnel_endpoints])
        )


def _described_condition(edge_cluster: EdgeCluster) -> Condition:
    ends = edge_cluster.tunnel_endpoints
    if edge_cluster.cluster_id and (overlaps := edge_cluster.overlaps()):
        return Condition(DESCRIBED, False, "Overlap", f"{overlaps[0]} The two are disconnected until that ends.")
    if not ends:
        advice = "Enrol a member with a join token, or enter its endpoints."
        if edge_cluster.is_derived:
            advice = f"Mark a node as a connector, or give it the label {LABELS[CONNECTOR]}."
        elif edge_cluster.enrolled_at:
            advice = "Its member has not reported them yet."
        return Condition(DESCRIBED, None, "NoEndpoints", f"It has no endpoints. {advice}")
    if edge_cluster.is_derived and not edge_cluster.cidrs:
        message = "Moorage cannot see this cluster's pod and service ranges. Edit it, and enter them."
        return Condition(DESCRIBED, None, "NoRanges", message)
    incomplete = [
        f"{endpoint.name} has no {' or '.join(endpoint.missing)}, so it is not sent to peers."
        for endpoint in ends
        if endpoint.missing
    ]
    if len(incomplete) == len(ends):
        return Condition(DESCRIBED, None, "Incomplete", incomplete[0])
    return Condition(DESCRIBED, True, DESCRIBED, incomplete[0] if incomplete else "")


def _reporting_conditions(edge_cluster: EdgeCluster) -> tuple[list[Condition], float | None]:
    """Return the condition Reporting, if a member has ever enrolled, and the seconds until it counts as silent."""
    if not edge_cluster.enrolled_at:
        if edge_cluster.condition(REPORTING).reason:
            return [Condition(REPORTING, None, "Revoked", "Its member's access is revoked.")], None
        return [], None
    last_contact = max(edge_cluster.enrolled_at, edge_cluster.reported_at or edge_cluster.enrolled_at)
    left = (last_contact + SILENT_AFTER - timezone.now()).total_seconds()
    if left <= 0:
        return [Condition(REPORTING, False, "Silent", "Its member has stopped reporting.")], None
    if edge_cluster.refusal:
        return [Condition(REPORTING, False, "Refused", f"Its member's report is refused. {edge_cluster.refusal}")], left
    if not edge_cluster.reported_at:
        return [Condition(REPORTING, None, "Enrolled", "Its member has enrolled, but has not reported yet.")], left
    return [Condition(REPORTING, True, REPORTING)], left


def _take_down(edge_cluster: EdgeCluster, run: Run) -> None:
    credentials.revoke_certificates(edge_cluster, Certificate.objects.filter(edge_cluster=edge_cluster))
    for install in links.installers:
        install(edge_cluster, run)


def _leave_mesh(cluster: Cluster, run: Run) -> None:
    """Delete the cluster's edge cluster. The wait is limited, since its hosts are about to be removed anyway."""
    with writes.tenant_lock(cluster):
        entry = EdgeCluster.objects.for_display().filter(cluster=cluster).first()
        if not entry:
            return
        if entry.deleted_at and (entry.is_stuck or timezone.now() - entry.deleted_at > TEARDOWN_TIMEOUT):
            message = f"Left the mesh without taking down its tunnels. {entry.outcome.message}".strip()
            Event.record(cluster, "LeftMesh", message, warning=True)
            deletion.drop(entry)
            return
        deletion.mark(entry)
    raise Wait("Removing", f"Waiting for the edge cluster {entry} to take down its tunnels.", seconds=2)


def _describe_entry(cluster: Cluster) -> list[str]:
    return [f"Its place in the mesh, as {entry}" for entry in EdgeCluster.objects.filter(cluster=cluster).only("name")]


def _describe_tunnels(edge_cluster: EdgeCluster) -> list[str]:
    return [f"The tunnels and routes on the hosts of {edge_cluster.cluster}"] if edge_cluster.uses_engine else []


TAKE_DOWN = Finalizer("Taking down tunnels", _take_down, _describe_tunnels)
LEAVE_MESH = Finalizer("Leaving the mesh", _leave_mesh, _describe_entry)
