"""Brings a cluster to its spec: look, apply what is due, and come back. Each run starts from what it sees."""

from clusters.models import Cluster
from console.core.outcomes import Failed, Retry
from console.core.reconcile.run import Run
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition

from . import access, inventory, plan, redaction, source
from .job import Job
from .management import Management
from .manifest import Manifest
from .objects import Object, Ref, dig
from .observation import Seen, observe
from .rules import obstacles

LOOK_AGAIN_SECONDS = 60
GONE = "Gone"


def reconcile(cluster: Cluster, run: Run) -> float:
    job = Job(cluster, run)
    if job.manager.superuser_only and not cluster.superuser_only:
        run.write(superuser_only=True)
        wake_all(cluster.accessgrants.all())
    try:
        _converge(job, _look(job))
    except Failed as failure:
        run.write(Condition("Updating" if job.is_provisioned else "Provisioned", False, failure.reason))
        if job.is_provisioned and failure.reason != GONE:  # halted, it would miss the next kubeconfig
            raise Retry(failure.reason, failure.message) from None
        raise
    return LOOK_AGAIN_SECONDS


def _look(job: Job) -> Seen | None:
    if not ((found := job.find_cluster()) and job.owns(found)):
        if job.notes.has_existed:
            message = f"{job.manager} no longer has {job.place} that Moorage made. It will not be made again."
            raise Failed(GONE, f"{message} Remove this record.")
        return None
    seen = job.ask(lambda management: observe(management, found))
    job.note(has_existed=True, version=seen.version, control_plane=seen.control_plane, pools=list(seen.pools.values()))
    if dig(found, "metadata", "deletionTimestamp"):
        job.wait(f"Someone is deleting {job.place} on {job.manager}.")
    if seen.is_initialized:
        access.take(job)
    return seen


def _converge(job: Job, seen: Seen | None) -> None:
    text, plain = source.read(job)
    job.hidden |= redaction.secrets_in(plain.objects.values())
    if seen:
        job.note(*seen.conditions(job.redact), _pools_ready(seen))
    if problems := obstacles(plain, job.config, job.notes):
        raise Failed("InvalidManifest", " ".join(map(str, problems)))
    job.namespace = plain.namespace
    mismatch = _check_providers(job)
    digests = plan.template_digests(plain) | job.notes.first_digests
    manifest = plan.stamped(plain, job.owner, digests)
    live = _own_objects(job, manifest)
    if due := plan.due(manifest, live, seen, job.config.sizes):
        if mismatch:
            raise Failed("ProviderMismatch", mismatch)
        _apply(job, manifest, due, live, digests)
    source.keep(job, text)
    job.note(declared=list(manifest.pools))
    dropped = [ref for ref in job.notes.made if ref not in manifest.objects]
    job.discard([ref for ref in dropped if ref.is_pool])
    if due or not seen:
        job.wait(f"Cluster API is {'taking up the change' if job.is_provisioned else 'creating the cluster'}.")
    if seen.failure:
        raise Failed("ClusterFailed", f"Cluster API says: {job.redact(seen.failure)}")
    if awaited := plan.awaited(manifest, seen):
        job.wait(awaited)
    if not job.is_provisioned:
        job.wait("Waiting for the cluster's kubeconfig.")
    job.discard([ref for ref in dropped if not ref.is_pool])  # only now, since the old machines used them
    if job.notes.awaited:
        job.run.log("The cluster is as its spec says.")
    job.note(Condition("Updating", False, "UpToDate"), awaited="")


def _pools_ready(seen: Seen) -> Condition:
    message = "; ".join(f"{name}: {pool.progress}" for name, pool in seen.pools.items()) or "There are no pools"
    is_settled = all(pool.is_settled for pool in seen.pools.values())
    return Condition("PoolsReady", is_settled or None, "Ready" if is_settled else "InProgress", f"{message}.")


def _check_providers(job: Job) -> str:
    installed = job.ask(inventory.read)
    mismatch = " ".join(inventory.mismatches(job.config, installed))
    reason = "ProviderMismatch" if mismatch else "Match" if inventory.pins(job.config) else "NonePinned"
    job.note(Condition("ProvidersMatch", not mismatch, reason, mismatch), providers=sorted(set(map(str, installed))))
    return mismatch


def _own_objects(job: Job, manifest: Manifest) -> dict[Ref, Object]:
    async def read(management: Management) -> dict[Ref, Object]:
        return {ref: found for ref in manifest.objects if (found := await management.get(ref))}

    live = job.ask(read)
    if taken := [str(ref) for ref, obj in live.items() if not job.owns(obj)]:
        raise Failed(
            "NameTaken",
            f"{job.manager} already has what Moorage did not make for this cluster: {', '.join(taken[:10])}. "
            "It was left alone. Choose another name or namespace, or take a shared object out of the manifest.",
        )
    return live


def _apply(job: Job, manifest: Manifest, due: list[Ref], live: dict[Ref, Object], digests: dict[str, str]) -> None:
    async def rehearse(management: Management) -> None:
        for ref in due:
            await management.require_kind(manifest.objects[ref])
        if not await management.get(Ref.of(manifest.home)):
            await management.apply(manifest.home, None)
        await send(management, dry_run=True)

    async def send(management: Management, dry_run: bool = False) -> None:
        for ref in due:
            await management.apply(manifest.objects[ref], live.get(ref), dry_run=dry_run)

    job.ask(rehearse)
    job.commit_to(
        identity=manifest.identity,
        namespace=manifest.namespace,
        name=manifest.cluster.name,
        made=list(dict.fromkeys([*job.notes.made, *due])),
        first_digests=digests,
    )
    job.ask(send)
    job.run.log(f"Applied {', '.join(map(str, due))}.")
