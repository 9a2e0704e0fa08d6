"""Takes a snapshot, verifies it, and has it copied to the etcd hosts."""

import tempfile
from pathlib import Path

from django.utils import timezone

from clusters.models import Cluster
from console.core import storage
from console.core.outcomes import Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource.deletion import Finalizer
from nodes.engine.components.etcd import DATA
from nodes.engine.etcd.control import Etcd
from nodes.engine.topology import loader
from nodes.engine.topology.keys import ClusterKeys
from nodes.models import Snapshot
from nodes.releases import sources
from nodes.ssh.shell import CommandFailed

from . import copies, files, verification

SAVE_SECONDS = 1800


def reconcile(snapshot: Snapshot, run: Run) -> float | None:
    cluster = snapshot.cluster = Cluster.objects.get(pk=snapshot.cluster_id)
    if not snapshot.condition("Saved").status:
        if not cluster.is_built or cluster.restore:
            raise Wait("Waiting", f"Waiting for the cluster to be {'restored' if cluster.restore else 'built'}.", 10)
        with run.step("Saved", "Reading etcd.", "Encrypted and stored."), files.scratch(snapshot.uid) as folder:
            _take(snapshot, run, folder)
    if not (snapshot.counts and snapshot.condition("Verified").status):
        doing, done = "Restoring it into a scratch etcd.", "Read back, restored into a scratch etcd, and counted."
        with run.step("Verified", doing, done), files.scratch(snapshot.uid) as folder:
            files.read_back(snapshot, folder / "db")
            release = sources.release_of(cluster, "etcd")
            run.write(counts=run.call(lambda: verification.count_objects(release, folder / "db")))
            # Inside the step, so that a snapshot is Ready only once it no longer depends on the console's disk.
            return copies.copy_to_hosts(snapshot, run, folder / "db")
    with files.scratch(snapshot.uid) as folder:
        return copies.copy_to_hosts(snapshot, run, folder / "db")


def _take(snapshot: Snapshot, run: Run, folder: Path) -> None:
    cluster, started = snapshot.cluster, timezone.now()
    nodes, release = loader.all_nodes(cluster), sources.release_of(cluster, "etcd")
    etcd = Etcd(nodes, release)
    with tempfile.TemporaryFile(dir=folder) as file:
        snapshot.key_name = ClusterKeys.of(cluster).encryption_key_name
        encryptor = files.Encryptor(snapshot, file)
        run.call(lambda: read_etcd(etcd, snapshot, encryptor))
        # Record the location first, so that a deletion finds the file even if storing it is interrupted.
        run.write(
            location=storage.current_location(),
            key_name=snapshot.key_name,
            size=file.tell(),
            taken_at=started,
            kubernetes_version=loader.applied_configs(cluster).of("control").version,
            node_uids={node.name: str(node.uid) for node in nodes if not node.imported},
        )
        files.store(snapshot, file)


async def read_etcd(etcd: Etcd, snapshot: Snapshot, encryptor: files.Encryptor) -> None:
    copy = f"{DATA}/{snapshot.uid}.db"
    with etcd:
        members = await etcd.read_members()
        member = members.at(etcd.ctl.node.internal_address)
        if not (member and member.is_healthy):
            raise Retry("NoQuorum", "No member of etcd has a leader, so none is known to be current.")
        save = await etcd.ctl.command("snapshot", "save", copy)
        script = f"umask 077\ntrap 'rm -f {copy} {copy}.part' EXIT\n{save} >&2\ncat {copy}"
        try:
            await etcd.ctl.shell.run(script, seconds=SAVE_SECONDS, sink=encryptor.write)
        except CommandFailed as failure:
            raise Retry("EtcdRefused", f"{etcd.ctl.node}: {failure.message.splitlines()[-1][:400]}") from None
    encryptor.finish()


def _delete_all(cluster: Cluster, run: Run) -> None:
    for snapshot in cluster.snapshots.all():
        files.delete(snapshot)


DELETION_STEPS = [
    Finalizer("Deleting the copies", copies.remove, copies.describe),
    Finalizer("Deleting the file", lambda snapshot, run: files.delete(snapshot), files.describe),
]
DELETE_SNAPSHOTS = Finalizer(
    "Deleting snapshots",
    _delete_all,
    lambda cluster: [text for snapshot in cluster.snapshots.all() for text in files.describe(snapshot)],
)
