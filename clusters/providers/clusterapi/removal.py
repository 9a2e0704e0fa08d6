"""Deletes the Cluster, and only once its machines are gone, the credentials and templates that it needed for that."""

from clusters.models import Cluster
from console.core.reconcile.run import Run
from console.core.resource.deletion import Finalizer

from .job import Job
from .notes import Notes
from .objects import dig


def _remove(cluster: Cluster, run: Run) -> None:
    if not Notes.of(cluster).made:
        return
    job = Job(cluster, run)
    if found := job.find_cluster():
        if not job.owns(found):
            return  # and it may have adopted the rest, so that stays too
        if not dig(found, "metadata", "deletionTimestamp"):
            job.ask(lambda management: management.delete(found))
        paused = " The Cluster is paused, which holds that up." if dig(found, "spec", "paused") else ""
        job.wait(f"Cluster API is removing the machines.{paused}")
    job.discard(job.notes.made[::-1])


def _removed(cluster: Cluster) -> list[str]:
    notes = Notes.of(cluster)
    if not notes.made:
        return []
    rest = ", ".join(str(ref) for ref in notes.made if not ref.is_cluster)
    whole = f"The Cluster {notes.namespace}/{notes.name} on {cluster.management_cluster}, with all its machines"
    return [whole, *[f"The rest of its manifest: {rest}"] * bool(rest)]


LEAVE_MANAGEMENT_CLUSTER = Finalizer(
    "Leaving the management cluster",
    _remove,
    _removed,
    loses_data=lambda cluster: bool(Notes.of(cluster).made),
)
