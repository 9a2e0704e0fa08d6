"""The reconciler of a built cluster: waits for its machines, runs the engine, and reports."""

from collections.abc import Collection
from datetime import datetime

from django.utils import timezone

from clusters.models import Cluster
from clusters.values.addressing import Addressing
from clusters.watch.health import READY
from console.core.models import LogLine
from console.core.outcomes import Outcome, Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.resource.queue import wake_all
from console.core.values.conditions import BLOCKED, Condition
from nodes.binaries import releases
from nodes.models import EtcdCluster, Node
from nodes.models.nodes import shortage
from nodes.models.roles import WithRoles
from nodes.values.standing import Standing

from .certificates import renewal
from .etcd import maintenance, membership
from .install import node_conditions, plan
from .install.build import Build
from .runner import run_phases
from .snapshots import restoring
from .topology import survey
from .topology.keys import ClusterKeys
from .transfer import adoption, pivot
from .upgrade.progress import Progress
from .upgrade.verdict import Verdict

# One pass over all hosts is quicker than two, so slow machines get this long: at the first build, and when joining.
WORKER_PATIENCE_SECONDS, JOINING_PATIENCE_SECONDS = 20, 5


def reconcile(cluster: Cluster, run: Run) -> float | None:
    if not cluster.build_started:
        _begin(cluster, run)
    try:
        again_in = _keep(cluster, run)
    except Outcome:
        pivot.keep_copy(cluster, run)
        raise
    return pivot.keep_copy(cluster, run) or again_in


def _keep(cluster: Cluster, run: Run) -> float | None:
    """One thing disrupts a cluster at a time: each of these raises Wait for as long as it has more to do."""
    build = Build(cluster, _usable_nodes(cluster, run), run)
    renewal.renew_own(build)
    restoring.prepare(build)
    _require_members(build)
    build.make_plan()
    verdict = Verdict(build)
    if build.is_first:
        _first_build(build, run)
    else:
        run.write(**build.connection.columns())  # a bastion's address or key may have changed
        _update(build, verdict)
    restoring.finish(build)
    adoption.complete(cluster, run)
    verdict.reach()
    delays: list[float | None] = [renewal.tend(build)]
    membership.change(build)
    maintenance.defragment(build)
    delays.append(Progress(build).advance())
    run.write(_updating(cluster))
    if stalled := [(job.node, job.failure) for job in build.jobs if isinstance(job.failure, Retry)]:
        raise Retry(stalled[0][1].reason, " ".join(f"{node}: {failure}" for node, failure in stalled[:5]))
    return min(filter(None, delays), default=None)


def missing_roles(holders: Collection[WithRoles]) -> list[str]:
    """Which of the roles that a cluster cannot do without are held by none of these nodes or pools."""
    roles = {"etcd": any(each.etcd for each in holders), "control-plane": any(each.control_plane for each in holders)}
    return [role for role, is_covered in roles.items() if not is_covered]


def _begin(cluster: Cluster, run: Run) -> None:
    """Name the founders and make the keys, in one step that no edit can come between."""
    try:
        if not releases.resolve(version := cluster.kubernetes_version):  # the source has changed since
            raise Wait(BLOCKED, releases.not_offered(version), 600)
        _require_machines(cluster)  # first without the tenant's lock, which a large cluster would hold for long
        with writes.editing(None, cluster) as current:
            if current.generation != cluster.generation:
                raise Wait("Edited", "Reading the cluster's new settings.", seconds=0)
            _require_machines(cluster)
            etcd = EtcdCluster.objects.filter(cluster=cluster).first()
            keys = ClusterKeys.generate(releases.Origin.current(version), etcd.authority if etcd else None)
            for node in cluster.nodes.filter(imported=False, deleted_at=None):
                if node.is_member:
                    run.write(on=node, standing=Standing.SERVING)
            run.write(build_started=True, provider_secrets=keys.model_dump_json())
    except Wait as wait:
        provisioned = Condition("Provisioned", False if wait.reason == BLOCKED else None, wait.reason, wait.message)
        run.write(provisioned, Condition("Updating", False, "NotBuilt"))
        raise
    run.log(f"Building Kubernetes {cluster.kubernetes_version}")


def _require_machines(cluster: Cluster) -> None:
    everyone = list(cluster.nodes.for_display().for_lists().filter(imported=False))
    nodes = [node for node in everyone if not (node.deleted_at or (node.pool and node.pool.deleted_at))]
    if leaving := [node.name for node in everyone if node.is_member and node not in nodes]:
        raise Wait("InProgress", f"Waiting for {', '.join(leaving[:10])} to be removed.", 5)
    pools = list(cluster.nodepools.filter(deleted_at=None))
    coming = [*nodes, *(pool for pool in pools if pool.quantity)]
    if missing := missing_roles(coming):
        raise Wait(
            "WaitingForNodes", f"Add a node pool with the {' and '.join(missing)} role{'s' * (len(missing) - 1)}.", 600
        )
    if any(pool.quantity != sum(node.pool_id == pool.pk for node in nodes) for pool in pools if pool.is_member):
        raise Wait("InProgress", "Waiting for the pools to add their nodes.", 5)
    if failed := [node for node in nodes if node.is_member and node.halted]:
        # Not a failure of the cluster's own: replacing the node, or its pool, must let the build go on.
        raise Wait(BLOCKED, f"{failed[0]} failed: {failed[0].outcome.message}", 600)
    unsaved = [node for node in nodes if not (node.condition("Saved").status or node.halted)]
    if too_few := shortage(node for node in unsaved if node.is_member):
        raise Wait("WaitingForNodes", too_few)
    members_up_at = max(datetime.fromisoformat(node.condition("Saved").since) for node in nodes if node.is_member)
    waited = (timezone.now() - members_up_at).total_seconds()
    if any(node.is_member for node in unsaved) or (unsaved and waited < WORKER_PATIENCE_SECONDS):
        raise Wait("InProgress", f"Waiting for the machines of {', '.join(node.name for node in unsaved[:10])}.", 5)


def _usable_nodes(cluster: Cluster, run: Run) -> list[Node]:
    """The nodes that have a machine, each with a pod range of its own."""
    everyone = survey.all_nodes(cluster)
    if cluster.condition("Provisioned").status:
        _gather_newcomers(everyone)
    taken = (node.pod_cidr or node.internal_spec.get("podCIDR", "") for node in everyone)
    free = iter(plan.free_pod_ranges(Addressing.of(cluster.rke).pods, taken))
    nodes = survey.with_machines(everyone)
    for node in nodes:
        if not (node.pod_cidr or node.deleted_at) and (pod_cidr := next(free, None)):
            joining = Condition("Registered", None, "InProgress", "Installing Kubernetes.")
            run.write(joining, on=node, pod_cidr=str(pod_cidr))
    return [node for node in nodes if node.pod_cidr]


def _gather_newcomers(everyone: list[Node]) -> None:
    """Machines that were asked for together come up moments apart."""
    new = [node for node in everyone if not (node.imported or node.deleted_at or node.pod_cidr or node.halted)]
    up = survey.with_machines(new)
    coming = [node.name for node in new if not (node in up or node.attempts or shortage([node]))]
    if up and coming:
        first_up_at = min(datetime.fromisoformat(node.condition("Saved").since) for node in up)
        if (left := JOINING_PATIENCE_SECONDS - (timezone.now() - first_up_at).total_seconds()) > 0:
            raise Wait("InProgress", f"Waiting for the machines of {', '.join(coming[:10])}.", left)


def _first_build(build: Build, run: Run) -> None:
    working = {job.node.name for job in build.jobs}
    built = Condition("Provisioned", True, "Provisioned", f"Built with Kubernetes {build.release.version}.")
    with run.step(built.type, "Building the cluster.", built.message):
        if absent := [node for node in build.nodes if node.serves and node.name not in working]:
            raise Wait(BLOCKED, f"{absent[0]} is needed, and is {absent[0].state.lower()}. {absent[0].note}")
        _run(build, run)
        run.log("The cluster is ready")
        # Together, so that the cluster never looks built but unready. The watcher keeps Ready from here on.
        run.write(built, READY, setups=build.setups.stored(()))
    wake_all(EtcdCluster.objects.filter(cluster=build.cluster))


def _require_members(build: Build) -> None:
    if not build.is_first and (missing := missing_roles([node for node in build.nodes if node.serves])):
        raise Wait(BLOCKED, f"No {missing[0]} node is left. Add one, and restore a snapshot.", 600)


def _update(build: Build, verdict: Verdict) -> None:
    run = build.run
    if not build.has_work:
        return node_conditions.settle(build)  # the last pass may have been cut off just before it did
    if build.cluster.attempts == 0 and not build.on_trial:  # a host that stays away must not make the cluster flicker
        run.write(Condition("Updating", True, "InProgress", "Bringing the hosts up to date."))
    try:
        _run(build, run)
    except Outcome as outcome:
        verdict.undo_failures()
        run.write(Condition("Updating", False, outcome.reason, outcome.message))
        raise


def _run(build: Build, run: Run) -> None:
    node_conditions.announce(build)
    try:
        build.call(lambda: run_phases(build))
    except Outcome:
        node_conditions.settle(build)
        raise
    finally:
        LogLine.trim(build.cluster)
    node_conditions.settle(build)


def _updating(cluster: Cluster) -> Condition:
    nodes = list(cluster.nodes.filter(imported=False, halted=False))
    for verb, names in {
        "Removing": [node.name for node in nodes if node.deleted_at],
        "Adding": [node.name for node in nodes if _is_being_added(node)],
    }.items():
        if names:
            return Condition("Updating", True, "InProgress", f"{verb} {', '.join(names[:10])}.")
    return Condition("Updating", False, "UpToDate")


def _is_being_added(node: Node) -> bool:
    return node.power != "off" and (plan.REGISTRATION not in node.applied or not node.holds_its_roles)
