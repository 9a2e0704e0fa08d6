"""Reconciles a hosted cluster: each run observes it, starts the first step of the plan, and polls again."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from console.core.outcomes import Failed, Retry
from console.core.values.conditions import Condition

from . import access, operations
from .operations import HostedJob
from .values import DesiredCluster, ObservedCluster, State, Step

RESYNC_SECONDS = 300

PlanCreation = Callable[[DesiredCluster[Any]], Step]
PlanChanges = Callable[[DesiredCluster[Any], ObservedCluster, State], Iterator[Step]]


def reconcile(job: HostedJob, plan_creation: PlanCreation, plan_changes: PlanChanges) -> float:
    try:
        operations.poll(job)
        observed = operations.observe(job)
        if not observed:
            _create(job, plan_creation)
        _require_ours(job, observed)
        _require_created(job, observed)
        _converge(job, observed, plan_changes)
    except Failed as failure:
        if not job.state.operation:
            job.report_failure(failure.reason, failure.message)
        raise
    return RESYNC_SECONDS


def _create(job: HostedJob, plan_creation: PlanCreation) -> NoReturn:
    cloud, cluster = job.remote, job.remote.cluster_description
    if job.is_provisioned:
        raise Failed("Gone", f"{cloud} no longer has {cluster}. Moorage will not recreate it; remove this record.")
    job.save(started=False, creation_failed=False, sizes={}, version="", pools=[], pool_versions={})
    if job.spec.config.attach:
        raise Failed("NotFound", f"There is nothing to attach: {cloud} does not have {cluster}.")
    operations.start(job, plan_creation(job.spec))


def _require_ours(job: HostedJob, observed: ObservedCluster) -> None:
    if observed.owner != job.spec.owner and not job.spec.config.attach:
        job.save(started=job.is_provisioned)
        raise Failed(
            "NameTaken",
            f"{job.remote} has {job.remote.cluster_description}, which does not carry this record's tag. "
            "It was left alone. Attach it, or choose another cluster name.",
        )
    if not job.state.started:
        job.save_unless_edited(started=True)


def _require_created(job: HostedJob, observed: ObservedCluster) -> None:
    """Wait for the creation. If it failed, halt first, and delete the remains only once the user retries."""
    if observed.is_creating:
        operations.wait_while_busy(job)
    if observed.is_broken and not (job.state.version or job.spec.config.attach):
        if not job.state.creation_failed:
            operations.fail(job, "creating the cluster", observed.error, is_creation=True)
        operations.start_deletion(job)
    if observed.is_busy and job.state.creation_failed:
        operations.wait_while_busy(job)
    pools = list(observed.pools)
    job.save(creation_failed=False, version=observed.version, pools=pools, pool_versions=observed.pool_versions)


def _converge(job: HostedJob, observed: ObservedCluster, plan_changes: PlanChanges) -> None:
    # The cloud's API may work while the cluster's does not, and the next step may be what repairs it.
    connection_error = None
    if not job.cluster.connection or job.cluster.condition("Ready").status is False:
        try:
            access.connect(job, observed)
        except Retry as retry:
            connection_error = retry
            if not job.is_provisioned:
                job.run.write(Condition("Provisioned", None, retry.reason, retry.message))
    if observed.is_busy:
        operations.wait_while_busy(job)
    if step := next(plan_changes(job.spec, observed, job.state), None):
        if step.doing != job.state.finished:
            operations.start(job, step)
        job.save(finished="")
        raise Failed("NoEffect", f"{job.remote} finished {step.doing}, but the cluster does not show it.")
    unsettled = job.state.unsettled and bool(observed.error)
    job.save(Condition("Updating", False, "UpToDate"), finished="", unsettled=unsettled)
    if observed.error:
        raise Retry("Degraded", f"{job.remote} says: {observed.error}")
    if connection_error:
        raise connection_error
