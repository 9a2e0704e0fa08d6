"""Deletes a cluster that Moorage created, and only takes its service account out of an attached one."""

from typing import TYPE_CHECKING, Any, cast

from clusters.models import Cluster
from clusters.providers.foreign import NAMESPACE
from console.core.outcomes import Failed, Retry
from console.core.reconcile.run import Run
from console.core.resource.deletion import Finalizer

from . import access
from .job import Job
from .values import Notes, Step

if TYPE_CHECKING:
    from .provider import HostedProvider


def deletion_step(job: Job) -> Step:
    return Step("deleting the cluster", lambda api: api.delete(job.wanted), "delete")


def _is_in_cloud(cluster: Cluster) -> bool:
    return cluster.provider_name in (Cluster.GKE, Cluster.AKS) and Notes.model_validate(cluster.hosted_state).started


def _remove(cluster: Cluster, run: Run) -> None:
    if _is_in_cloud(cluster):
        (_delete if cluster.is_owned else _detach)(Job(cluster, run))


def _delete(job: Job) -> None:
    job.follow()
    if not (seen := job.look()):
        return
    if seen.owner == job.wanted.owner:
        if seen.is_busy:
            job.wait_for_others()
        job.start(deletion_step(job))
    if job.notes.version:  # otherwise it is a namesake that was never ours
        place = job.provider.place(job.wanted)
        raise Failed("NotOurs", f"{job.cloud} has {place}, but without this record's tag. Force leaves it running.")


def _detach(job: Job) -> None:
    try:
        if seen := job.look():
            access.disconnect(job, seen)
    except (Retry, Failed):
        if job.cluster.connection:  # one that was never reached must not hold up a detach
            raise


def _removed(cluster: Cluster) -> list[str]:
    if not _is_in_cloud(cluster):
        return []
    if cluster.is_owned:
        provider = cast("HostedProvider[Any]", cluster.provider)
        return [f"In {provider.title}, {provider.place(provider.wanted(cluster))}"]
    return [f"Moorage's service account {NAMESPACE}/{access.account_name(cluster)}, with its token and binding"]


LEAVE_CLOUD = Finalizer(
    "Leaving the cloud",
    _remove,
    _removed,
    loses_data=lambda cluster: _is_in_cloud(cluster) and cluster.is_owned,
)
