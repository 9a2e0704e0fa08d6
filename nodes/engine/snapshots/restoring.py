"""The restore phases. One etcd member, the seed, starts from the snapshot, and the others then join it as new."""

from typing import Any

from lightkube.core.generic_client import ALL_NS
from lightkube.resources import core_v1
from lightkube.resources.rbac_authorization_v1 import ClusterRoleBinding, RoleBinding

from clusters import post_restore
from clusters.kube.client import Api, call_api
from clusters.models import Cluster
from console.core.models import Event
from console.core.outcomes import Failed, Outcome, Retry, Wait
from console.core.resource import deletion, writes
from console.core.resource.queue import wake, wake_all
from console.core.values.conditions import BLOCKED, Condition
from nodes.engine.components import etcd, policy
from nodes.engine.install import plan
from nodes.engine.install.build import Build, HostJob
from nodes.engine.install.installer import chunks_of
from nodes.engine.phases import hosts, inspection
from nodes.models import ClusterCheck, EtcdCluster, Snapshot
from nodes.values.drain.plan import Pod
from nodes.values.etcd.members import MemberState
from nodes.values.restore import RESTORED, Restore

from . import files
from .staging import Staging, restore_options

MEMBER_UNITS = (*hosts.CONTROLLERS, "kube-apiserver", "etcd")
RESTORE_SECONDS = 1800
# SIGKILL is safe here: whatever the units would still write is about to be replaced.
STOP = f"""
for unit in {" ".join(MEMBER_UNITS)}; do
    systemctl disable --quiet $unit 2>/dev/null || continue
    systemctl stop --no-block $unit
    systemctl kill --signal=KILL $unit 2>/dev/null || true
    systemctl stop $unit
done
"""


def needs_preparing(build: Build) -> bool:
    restore = Restore.of(build.cluster)
    return restore is not None and restore.stage != "Starting"


def prepare(build: Build) -> None:
    """Do the next stage of the restore, and raise Wait. After the last, the install phases start the cluster."""
    restore = Restore.of(build.cluster)
    assert restore
    snapshot = build.cluster.snapshots.get(pk=restore.snapshot)
    snapshot.cluster = build.cluster
    try:
        if restore.stage == "Asked":
            _check(build, restore, snapshot)
        elif restore.stage == "Checked":
            _unpack(build, restore, snapshot)
    except Outcome as outcome:
        # Once lost nodes have been deleted, refusing the restore cannot leave the cluster as it was.
        has_deleted_nodes = restore.lost and restore.stage == "Checked"
        if isinstance(outcome, Wait) or (has_deleted_nodes and isinstance(outcome, Retry)):
            raise
        _refuse(build, restore, snapshot, outcome)
    else:
        if restore.stage == "Prepared":
            _swap(build, restore, snapshot)
    raise Wait("InProgress", build.cluster.condition(RESTORED).message, 0)


def finish(build: Build) -> None:
    """End the restore, once every serving node has started from the snapshot. Always raises Wait."""
    restore = Restore.of(build.cluster)
    assert restore
    done = [job.node for job in build.jobs if job.is_done and not job.failure]
    if not_started := [node for node in build.serving_nodes if node not in done]:
        raise Wait(BLOCKED, f"{not_started[0]} has not started from the snapshot. {not_started[0].status_message}", 10)
    if build.etcd_release.restore_program != "etcdutl":
        for line in call_api(build.run, build.connection, _restart_pods_with_stale_caches):
            build.run.log(line)
    for step in post_restore.hooks:
        step(build.cluster, build.run)
    message = f"Restored from the snapshot {restore.snapshot_name}."
    _save(build, restore, Condition(RESTORED, True, RESTORED, message), **after_restore(build.cluster))
    Event.record(build.cluster, RESTORED, message)
    wake_all(EtcdCluster.objects.filter(cluster=build.cluster))
    ClusterCheck.start_after(build.cluster, "restore")
    raise Wait("InProgress", message, 0)


def after_restore(cluster: Cluster) -> dict[str, Any]:
    """Return the columns to write when a restore ends."""
    return {
        "restore": None,
        "restores_ended": cluster.restores_ended + 1,
        # The snapshot of a cluster that was once Pivoted may bring back an old copy of its state.
        "copied_digest": "unknown" if cluster.tenure else "",
        "add_ons_digest": "",
        **cluster.fields_to_reapply_defaults(),
    }


def _check(build: Build, restore: Restore, snapshot: Snapshot) -> None:
    if restore.lost:  # never delete a machine for a snapshot that cannot be read
        with files.scratch(build.cluster.uid) as folder:
            files.read_back(snapshot, folder / "db")
    with writes.tenant_lock(build.cluster):
        _enter_stage(build, restore, "Checked", "Bringing the snapshot to a host.")
        for node in build.cluster.nodes.filter(pk__in=restore.lost).locked():
            build.run.write(on=node, standing=MemberState.LEFT)
            deletion.mark(node)


def _unpack(build: Build, restore: Restore, snapshot: Snapshot) -> None:
    seed, _ = _initial_members(build)
    stopping = _members_to_stop(build)
    program, peer = build.etcd_release.restore_program, etcd.peer_url(seed.node.internal_address)
    options = [
        f"--name={seed.node.name}",
        f"--initial-cluster={seed.node.name}={peer}",
        f"--initial-advertise-peer-urls={peer}",
        # A new token gives etcd a new cluster ID, so it rejects any old member that comes back.
        f"--initial-cluster-token={restore.id}",
        *restore_options(program),
    ]

    async def send() -> None:
        await inspection.inspect(build)
        for job in (seed, *stopping):
            if job.failure:
                raise job.failure
            await job.installer.shell.run("true")
        binary = build.etcd_release.binary(program, seed.node.facts["architecture"])
        await seed.installer.copy([binary])
        script = Staging(restore.id).unpack(binary.target, options)
        await seed.installer.shell.run(script, chunks_of(folder / "db"), RESTORE_SECONDS)

    with files.scratch(build.cluster.uid) as folder:
        files.read_back(snapshot, folder / "db")
        build.call(send)
    restore.seed = str(seed.node.uid)
    _enter_stage(build, restore, "Prepared", "Stopping etcd and the control plane.")


def _swap(build: Build, restore: Restore, snapshot: Snapshot) -> None:
    seed, initial_members = _initial_members(build, restore.seed)
    stopping = [job for job in _members_to_stop(build) if job is not seed]
    staging = Staging(restore.id)

    async def stop() -> bool:
        if not (await seed.installer.shell.run(staging.locate)).strip():
            return False
        for job in (*stopping, seed):
            await job.installer.shell.run(STOP)
        await seed.installer.shell.run(staging.swap)
        for job in stopping:
            if job.node.etcd:
                await job.installer.shell.run(staging.move_aside)
        return True

    try:
        is_swapped = build.call(stop)
    except Outcome as outcome:
        raise Retry(outcome.reason, f"{outcome.message} If the host is lost, restore again and name it.") from None
    if not is_swapped:
        message = f"The snapshot {snapshot} was unpacked on {seed.node}, and is no longer there. Restore again."
        build.run.write(Condition(RESTORED, False, "StagedDataMissing", message))
        raise Failed("StagedDataMissing", message)
    staying = {str(node.uid): node for node in build.nodes if not node.deleted_at}
    restore.strangers = [name for name, uid in snapshot.node_uids.items() if uid not in staying]
    with writes.tenant_lock(build.cluster):
        for node in sorted(staying.values(), key=lambda node: node.pk):  # the order in which rows are locked
            build.run.write(
                on=node,
                standing=MemberState.SERVING if node in [job.node for job in initial_members] else MemberState.WAITING,
                etcd_seed=etcd.bootstrap_flags({node.name: node.internal_address}) if node is seed.node else None,
                applied=_without_stale_work(node.applied),
            )
        _enter_stage(build, restore, "Starting", f"Starting from the snapshot, on {seed.node}.")


def _without_stale_work(applied: dict[str, str]) -> dict[str, str]:
    """Whatever watches the API is restarted. The policy controller keeps its key, which says that the host has it."""
    stale = (*MEMBER_UNITS, *hosts.NODE_UNITS, plan.REGISTRATION)
    left = {name: digest for name, digest in applied.items() if name not in stale}
    if left.get(policy.UNIT, plan.REMOVED) != plan.REMOVED:
        left[policy.UNIT] = ""
    return left


def _initial_members(build: Build, seed_uid: str = "") -> tuple[HostJob, list[HostJob]]:
    """Return the seed, and all the nodes that serve from the start. Raises Wait if a role has no machine."""
    jobs = sorted(
        (job for job in build.jobs if not job.node.deleted_at and (job.node.facts or not seed_uid)),
        key=lambda job: (not job.node.control_plane, not job.node.serves),
    )
    seed = next((job for job in jobs if job.node.etcd and seed_uid in ("", str(job.node.uid))), None)
    control_planes = [job for job in jobs if job.node.control_plane and not job.node.etcd]
    if seed and (seed.node.control_plane or control_planes):
        serving = [job for job in control_planes if job.node.serves]
        if not (serving or seed.node.control_plane):
            serving = control_planes[:1]
        return seed, [seed, *serving]
    role = "control-plane" if seed else "etcd"
    coming = [node for node in build.cluster.nodes.filter(deleted_at=None, halted=False) if node.is_member]
    is_coming = not seed_uid and any(not node.condition("Saved").status for node in coming)
    message = f"Waiting for a machine with the {role} role.{'' if is_coming else ' Add a node that has it.'}"
    build.run.write(Condition(RESTORED, None, "InProgress", message))
    raise Wait("InProgress" if is_coming else BLOCKED, message, 5)


def _members_to_stop(build: Build) -> list[HostJob]:
    jobs = {job.node: job for job in build.jobs}
    running = [node for node in build.nodes if MemberState(node.standing).may_be_in_etcd and not node.deleted_at]
    if absent := [node for node in running if node not in jobs]:
        raise Retry("NodeAway", f"{absent[0]} cannot be stopped, since it is {absent[0].state}.")
    return [jobs[node] for node in running]


def _refuse(build: Build, restore: Restore, snapshot: Snapshot, outcome: Outcome) -> None:
    earlier = restore.interrupted
    then = f"the restore of {earlier.snapshot_name} goes on" if earlier else "no service was stopped"
    message = f"The snapshot {snapshot} was not restored, and {then}. {outcome.message}"
    refused = Condition(RESTORED, False, outcome.reason, message)
    _save(build, restore, refused, restore=earlier.stored() if earlier else None)
    Event.record(build.cluster, "RestoreRefused", message, warning=True)
    if outcome.reason in ("Missing", "Damaged"):
        build.run.write(Condition("Verified", False, outcome.reason, outcome.message), on=snapshot)
        wake(snapshot)


def _enter_stage(build: Build, current: Restore, stage: str, message: str) -> None:
    _save(build, current, Condition(RESTORED, None, "InProgress", message), restore=current.stored() | {"stage": stage})
    build.run.log(message.removesuffix("."))


def _save(build: Build, expected: Restore, condition: Condition, **columns: Any) -> None:
    with writes.editing(None, build.cluster) as current:
        if not (current.restore and current.restore["id"] == expected.id):
            raise Wait("Edited", "Another restore has been asked for.", 0)
        build.run.write(condition, **columns)


async def _restart_pods_with_stale_caches(api: Api) -> list[str]:
    """Restart the pods that may watch the API, for an etcd that cannot bump its revision. Returns log lines."""
    # A pod can watch only if a binding names its service account.
    bindings: list[Any] = [item async for item in api.list(ClusterRoleBinding)]
    bindings += [item async for item in api.list(RoleBinding, namespace=ALL_NS)]
    accounts = {
        (subject.namespace or binding.metadata.namespace, subject.name)
        for binding in bindings
        for subject in binding.subjects or ()
        if subject.kind == "ServiceAccount"
    }
    lines = []
    for raw in [item async for item in api.list(core_v1.Pod, namespace=ALL_NS)]:
        pod = Pod.of(raw)
        if raw.spec and (pod.namespace, raw.spec.serviceAccountName) in accounts and not pod.is_finished:
            name = f"{pod.namespace}/{pod.name}"
            if pod.has_controller:
                await api.remove(raw)
                lines.append(f"Restarted {name}, which may watch the API")
            else:
                lines.append(f"Restart {name} yourself: it may watch the API, and has no controller")
    return lines
