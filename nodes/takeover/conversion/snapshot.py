"""The snapshot from before a conversion. It becomes one of the cluster's own when the takeover is finished."""

import tempfile
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from django.utils import timezone

from clusters.models import Cluster
from console.core.resource import status
from console.core.values.conditions import Condition
from nodes.engine.etcd.control import Etcd
from nodes.engine.install.build import Build
from nodes.engine.install.installer import chunks_of
from nodes.engine.snapshots import files, verification
from nodes.engine.snapshots.copies import COPY_SECONDS
from nodes.engine.snapshots.reconciler import read_etcd
from nodes.engine.transfer import bundle
from nodes.models import Snapshot

from . import scripts

NAME = "before-takeover"


def unsaved(cluster: Cluster, columns: dict[str, Any]) -> Snapshot:
    """Its uid is fixed, so that each attempt finds the file of the one before."""
    snapshot = bundle.from_row(
        Snapshot, {"uid": uuid5(NAMESPACE_OID, f"{NAME} {cluster.uid}"), "name": NAME, **columns}
    )
    done = (Condition(type, True, type, "Before the takeover.") for type in ("Saved", "Verified"))
    status.assign(snapshot, *done, cluster=cluster, tenant=cluster.tenant)
    return snapshot


def take(build: Build, location: str) -> dict[str, Any]:
    """Store it, verify it, and put a plain copy on each etcd host. Return its columns."""
    started, etcd = timezone.now(), Etcd(build.nodes, build.etcd_release)
    snapshot = unsaved(build.cluster, {"location": location})
    with files.scratch(snapshot.uid) as folder:
        with tempfile.TemporaryFile(dir=folder) as file:
            encryptor = files.Encryptor(snapshot, file)
            build.call(lambda: read_etcd(etcd, snapshot, encryptor))
            snapshot.size = file.tell()
            files.delete(snapshot)
            files.store(snapshot, file)
        files.read_back(snapshot, folder / "db")
        counts = build.call(lambda: verification.count_objects(build.etcd_release, folder / "db"))

        async def copy() -> None:
            for job in build.jobs:
                if job.node.etcd:
                    await job.installer.shell.run(scripts.STORE_SNAPSHOT, chunks_of(folder / "db"), COPY_SECONDS)

        build.call(copy)
    return {
        "location": location,
        "size": snapshot.size,
        "taken_at": started.isoformat(),
        "kubernetes_version": build.release.version,
        "node_uids": {node.name: str(node.uid) for node in build.nodes},
        "counts": counts,
    }
