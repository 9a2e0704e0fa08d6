"""Deletes the Cluster first. Its credentials and templates follow once its machines are gone."""

from clusters.models import Cluster
from console.core.reconcile.run import Run
from console.core.resource.deletion import Finalizer

from . import lifecycle
from .objects import dig, is_paused
from .state import State


def _remove(cluster: Cluster, run: Run) -> None:
    if not State.of(cluster).made:
        return
    job = lifecycle.new_job(cluster, run)
    if live := job.remote.get_cluster(job.state.name):
        if not job.remote.is_ours(live):
            return  # that Cluster may have adopted the other objects, so they stay too
        if not dig(live, "metadata", "deletionTimestamp"):
            job.remote.call(lambda api: api.delete(live))
        paused = " The Cluster is paused, which blocks that." if is_paused(live) else ""
        lifecycle.wait(job, f"Cluster API is removing the machines.{paused}")
    lifecycle.delete_objects(job, job.state.made[::-1])


def _describe(cluster: Cluster) -> list[str]:
    state = State.of(cluster)
    if not state.made:
        return []
    lines = [f"The Cluster {state.namespace}/{state.name} on {cluster.management_cluster}, with all its machines"]
    if rest := ", ".join(str(ref) for ref in state.made if not ref.is_cluster):
        lines.append(f"The rest of its manifest: {rest}")
    return lines


LEAVE_MANAGEMENT_CLUSTER = Finalizer(
    "Leaving the management cluster", _remove, _describe, loses_data=lambda cluster: bool(State.of(cluster).made)
)
