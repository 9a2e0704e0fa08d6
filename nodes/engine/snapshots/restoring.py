"""Restores a cluster, as part of its own run. One member starts from the snapshot, and the others join it afresh."""

from typing import Any
from uuid import UUID

from clusters import post_restore
from clusters.kube.calls import call_api
from clusters.models import Cluster
from console.core.models import Event
from console.core.outcomes import Failed, Outcome, Retry, Wait
from console.core.resource import deletion, writes
from console.core.resource.queue import wake, wake_all
from console.core.values.conditions import BLOCKED, Condition
from nodes.engine import phases
from nodes.engine.components import etcd
from nodes.engine.install import plan
from nodes.engine.install.build import Build, Job
from nodes.engine.install.installer import chunks_of
from nodes.models import EtcdCluster, Node, Snapshot
from nodes.values.restore import RESTORED, Restore
from nodes.values.standing import Standing

from . import files, watchers
from .staging import Staging, restore_options

MEMBER_UNITS = (*phases.CONTROLLERS, "kube-apiserver", "etcd")
RESTORE_SECONDS = 1800
# Nothing that they would still write is wanted.
STOP = f"""
for unit in {" ".join(MEMBER_UNITS)}; do
    systemctl disable --quiet $unit 2>/dev/null || continue
    systemctl stop --no-block $unit
    systemctl kill --signal=KILL $unit 2>/dev/null || true
    systemctl stop $unit
done
"""


def prepare(build: Build) -> None:
    """Raises Wait until the engine's ordinary pass can start the cluster again."""
    if not (restore := Restore.of(build.cluster)) or restore.stage == "Starting":
        return
    snapshot = build.cluster.snapshots.get(pk=restore.snapshot)
    snapshot.cluster = build.cluster
    try:
        if restore.stage == "Asked":
            _check(build, restore, snapshot)
        elif restore.stage == "Checked":
            _unpack(build, restore, snapshot)
    except Outcome as outcome:
        has_given_up_nodes = restore.lost and restore.stage == "Checked"  # so there is no cluster to leave as it was
        if isinstance(outcome, Wait) or (has_given_up_nodes and isinstance(outcome, Retry)):
            raise
        _refuse(build, restore, snapshot, outcome)
    else:
        if restore.stage == "Prepared":
            _swap(build, restore, snapshot)
    raise Wait("InProgress", build.cluster.condition(RESTORED).message, 0)


def finish(build: Build) -> None:
    """After that pass."""
    if not (restore := Restore.of(build.cluster)):
        return
    done = [job.node for job in build.jobs if job.is_done and not job.failure]
    if behind := [node for node in build.nodes if node.serves and node not in done]:
        raise Wait(BLOCKED, f"{behind[0]} has not started from the snapshot. {behind[0].note}", 10)
    if build.release.restorer != "etcdutl":
        for line in call_api(build.run, build.connection, watchers.restart):
            build.run.log(line)
    for step in post_restore.steps:
        step(build.cluster, build.run)
    message = f"Restored from the snapshot {restore.snapshot_name}."
    _save(build, restore, Condition(RESTORED, True, RESTORED, message), **after_restore(build.cluster))
    Event.record(build.cluster, RESTORED, message)
    wake_all(EtcdCluster.objects.filter(cluster=build.cluster))
    raise Wait("InProgress", message, 0)


def after_restore(cluster: Cluster) -> dict[str, Any]:
    # The snapshot of a cluster that was once Pivoted may bring back a copy of its state.
    copied = "unknown" if cluster.tenure else ""
    return {
        "restore": None,
        "restores_ended": cluster.restores_ended + 1,
        "copied_digest": copied,
        "add_ons_digest": "",
    }


def _check(build: Build, restore: Restore, snapshot: Snapshot) -> None:
    if restore.lost:  # no machine is given up for a snapshot that cannot be read
        with files.scratch(build.cluster.uid) as folder:
            files.read_back(snapshot, folder / "db")
    with writes.exclusively(build.cluster):
        _advance(build, restore, "Checked", "Bringing the snapshot to a host.")
        for node in build.cluster.nodes.filter(pk__in=restore.lost).locked():
            build.run.write(on=node, standing=Standing.LEFT)
            deletion.mark(node)


def _unpack(build: Build, restore: Restore, snapshot: Snapshot) -> None:
    seed, _ = _founders(build)
    stopping = _to_stop(build)
    program, peer = build.release.restorer, etcd.peer_url(seed.node.internal_address)
    options = [
        *(f"--name={seed.node.name}", f"--initial-cluster={seed.node.name}={peer}"),
        # With a new token it has a new identity, and refuses any old member that comes back.
        *(f"--initial-advertise-peer-urls={peer}", f"--initial-cluster-token={restore.id}"),
        *restore_options(program),
    ]

    async def send() -> None:
        await phases.inspect_hosts(build)
        for job in (seed, *stopping):
            if job.failure:
                raise job.failure
            await job.installer.shell.run("true")
        binary = build.release.binary(program, seed.node.facts["architecture"])
        await seed.installer.copy([binary])
        script = Staging(restore.id).unpack(binary.target, options)
        await seed.installer.shell.run(script, chunks_of(folder / "db"), RESTORE_SECONDS)

    with files.scratch(build.cluster.uid) as folder:
        files.read_back(snapshot, folder / "db")
        build.call(send)
    restore.seed = str(seed.node.uid)
    _advance(build, restore, "Prepared", "Stopping etcd and the control plane.")


def _swap(build: Build, restore: Restore, snapshot: Snapshot) -> None:
    seed, founders = _founders(build, restore.seed)
    stopping = [job for job in _to_stop(build) if job is not seed]
    staging = Staging(restore.id)

    async def stop() -> bool:
        if not (await seed.installer.shell.run(staging.find)).strip():
            return False
        for job in (*stopping, seed):
            await job.installer.shell.run(STOP)
        await seed.installer.shell.run(staging.swap)
        for job in stopping:
            if job.node.etcd:
                await job.installer.shell.run(staging.put_aside)
        return True

    try:
        is_swapped = build.call(stop)
    except Outcome as outcome:
        raise Retry(outcome.reason, f"{outcome.message} If the host is lost, restore again and name it.") from None
    if not is_swapped:
        message = f"The snapshot {snapshot} was unpacked on {seed.node}, and is no longer there. Restore again."
        build.run.write(Condition(RESTORED, False, "StagedDataMissing", message))
        raise Failed("StagedDataMissing", message)
    staying = {str(node.uid) for node in build.nodes if not node.deleted_at}
    restore.strangers = [name for name, uid in snapshot.node_uids.items() if uid not in staying]
    stale = (*MEMBER_UNITS, *phases.NODE_UNITS, plan.REGISTRATION)
    with writes.exclusively(build.cluster):
        for node in sorted((node for node in build.nodes if not node.deleted_at), key=_in_locking_order):
            build.run.write(
                on=node,
                standing=Standing.SERVING if node in [job.node for job in founders] else Standing.WAITING,
                etcd_seed=etcd.seed_of({node.name: node.internal_address}) if node is seed.node else None,
                applied={name: digest for name, digest in node.applied.items() if name not in stale},
            )
        _advance(build, restore, "Starting", f"Starting from the snapshot, on {seed.node}.")


def _founders(build: Build, seed_uid: str = "") -> tuple[Job, list[Job]]:
    """The seed, and with it the nodes that serve from the start."""
    jobs = sorted(
        (job for job in build.jobs if not job.node.deleted_at and (job.node.facts or not seed_uid)),
        key=lambda job: (not job.node.control_plane, not job.node.serves),
    )
    seed = next((job for job in jobs if job.node.etcd and seed_uid in ("", str(job.node.uid))), None)
    planes = [job for job in jobs if job.node.control_plane and not job.node.etcd]
    if seed and (seed.node.control_plane or planes):
        serving = [job for job in planes if job.node.serves]
        return seed, [seed, *(serving if serving or seed.node.control_plane else planes[:1])]
    role = "control-plane" if seed else "etcd"
    coming = [node for node in build.cluster.nodes.filter(deleted_at=None, halted=False) if node.is_member]
    is_coming = not seed_uid and any(not node.condition("Saved").status for node in coming)
    message = f"Waiting for a machine with the {role} role.{'' if is_coming else ' Add a node that has it.'}"
    build.run.write(Condition(RESTORED, None, "InProgress", message))
    raise Wait("InProgress" if is_coming else BLOCKED, message, 5)


def _to_stop(build: Build) -> list[Job]:
    jobs = {job.node: job for job in build.jobs}
    running = [node for node in build.nodes if Standing(node.standing).may_be_in_etcd and not node.deleted_at]
    if absent := [node for node in running if node not in jobs]:
        raise Retry("NodeAway", f"{absent[0]} cannot be stopped, since it is {absent[0].state}.")
    return [jobs[node] for node in running]


def _refuse(build: Build, restore: Restore, snapshot: Snapshot, outcome: Outcome) -> None:
    earlier = restore.interrupted
    then = f"the restore of {earlier.snapshot_name} goes on" if earlier else "no service was stopped"
    message = f"The snapshot {snapshot} was not restored, and {then}. {outcome.message}"
    _save(build, restore, Condition(RESTORED, False, outcome.reason, message), restore=earlier and earlier.stored())
    Event.record(build.cluster, "RestoreRefused", message, warning=True)
    if outcome.reason in ("Missing", "Damaged"):
        build.run.write(Condition("Verified", False, outcome.reason, outcome.message), on=snapshot)
        wake(snapshot)


def _advance(build: Build, record: Restore, stage: str, doing: str) -> None:
    _save(build, record, Condition(RESTORED, None, "InProgress", doing), restore=record.stored() | {"stage": stage})
    build.run.log(doing.removesuffix("."))


def _save(build: Build, record: Restore, condition: Condition, **columns: Any) -> None:
    with writes.editing(None, build.cluster) as current:
        if not (current.restore and current.restore["id"] == record.id):
            raise Wait("Edited", "Another restore has been asked for.", 0)
        build.run.write(condition, **columns)


def _in_locking_order(node: Node) -> UUID:
    return node.pk
