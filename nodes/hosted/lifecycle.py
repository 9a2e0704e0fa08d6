"""Brings a hosted cluster to its spec: look, plan one step, start it, and come back."""

from typing import NoReturn

from clusters.models import Cluster
from console.core.outcomes import Failed, Retry
from console.core.reconcile.run import Run
from console.core.values.conditions import Condition

from . import access
from .job import Job
from .removal import deletion_step
from .values import Seen

LOOK_AGAIN_SECONDS = 300


def reconcile(cluster: Cluster, run: Run) -> float:
    job = Job(cluster, run)
    try:
        job.follow()
        _converge(job, _claim(job, job.look() or _create(job)))
    except Failed as failure:
        if not job.notes.operation:
            stopped = "Updating" if job.is_provisioned else "Provisioned"
            run.write(Condition(stopped, False, failure.reason, failure.message))
        raise
    return LOOK_AGAIN_SECONDS


def _create(job: Job) -> NoReturn:
    place = job.provider.place(job.wanted)
    if job.is_provisioned:
        raise Failed("Gone", f"{job.cloud} no longer has {place}. Moorage will not make it again; remove this record.")
    job.note(started=False, creation_failed=False, sizes={}, version="", pools=[], pool_versions={})
    if job.wanted.config.attach:
        raise Failed("NotFound", f"There is nothing to attach: {job.cloud} does not have {place}.")
    job.start(job.provider.creation(job.wanted))


def _claim(job: Job, seen: Seen) -> Seen:
    """Returns only for a cluster that is this record's, and that has come up."""
    is_ours = seen.owner == job.wanted.owner
    if not (is_ours or job.wanted.config.attach):
        job.note(started=job.is_provisioned)
        raise Failed(
            "NameTaken",
            f"{job.cloud} has {job.provider.place(job.wanted)}, which does not carry this record's tag. "
            "It was left alone. Attach it, or choose another cluster name.",
        )
    if not job.notes.started:
        job.note_unless_edited(started=True)
    if seen.is_new:
        job.wait_for_others()
    if seen.is_broken and not (job.notes.version or job.wanted.config.attach):
        if not job.notes.creation_failed:
            job.fail("creating the cluster", seen.trouble, is_creation=True)
        job.start(deletion_step(job))
    if seen.is_busy and job.notes.creation_failed:
        job.wait_for_others()
    job.note(creation_failed=False, version=seen.version, pools=list(seen.pools), pool_versions=seen.pool_versions)
    return seen


def _converge(job: Job, seen: Seen) -> None:
    # The cloud's API may work where the cluster's does not, and a step may be the cure.
    unreachable = None
    if not job.cluster.connection or job.cluster.condition("Ready").status is False:
        try:
            access.connect(job, seen)
        except Retry as retry:
            unreachable = retry
            if not job.is_provisioned:
                job.run.write(Condition("Provisioned", None, retry.reason, retry.message))
    if seen.is_busy:
        job.wait_for_others()
    if step := next(job.provider.plan(job.wanted, seen, job.notes), None):
        if step.doing != job.notes.finished:
            job.start(step)
        job.note(finished="")
        raise Failed("NoEffect", f"{job.cloud} finished {step.doing}, but the cluster does not show it.")
    job.note(
        Condition("Updating", False, "UpToDate"), finished="", unsettled=job.notes.unsettled and bool(seen.trouble)
    )
    if seen.trouble:
        raise Retry("Degraded", f"{job.cloud} says: {seen.trouble}")
    if unreachable:
        raise unreachable
