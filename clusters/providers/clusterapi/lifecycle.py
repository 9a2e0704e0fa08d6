"""Reconciles a Cluster API cluster: each run observes it, applies the objects that differ, and polls again."""

import base64
import time
from typing import NoReturn, cast

from clusters.kube import kubeconfig
from clusters.kube.connection import Connection
from clusters.models import Cluster
from clusters.providers.external import connecting
from clusters.providers.job import Job, poll_seconds
from console.core.formats import yaml
from console.core.models import ADMINISTRATORS, User
from console.core.net import downloads
from console.core.outcomes import Failed, Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from console.core.values.problems import Invalid
from console.core.values.secrets import pack

from . import observation, plan
from .management import ManagementApi, ManagementCluster
from .manifest import Manifest, build
from .objects import Object, Ref, dig, secrets_in, text_at
from .observation import Observed
from .settings import ClusterApiConfig
from .state import State

ClusterApiJob = Job[ClusterApiConfig, State, ManagementCluster]

RESYNC_SECONDS = 60
GONE = "Gone"
#: The parts of a connection that a credential rotation changes. None of them is an address.
ROTATED_FIELDS = {"token", "certificate", "key", "ca", "trusted"}


def new_job(cluster: Cluster, run: Run) -> ClusterApiJob:
    config, state = ClusterApiConfig.of(cluster), State.of(cluster)
    manager = cast(Cluster, cluster.management_cluster)
    remote = ManagementCluster(manager, run, cluster.uid.hex, state.namespace, set(config.secret_variables.values()))
    return Job(cluster, run, config, state, remote)


def reconcile(job: ClusterApiJob) -> float:
    if job.remote.cluster.superuser_only and not job.cluster.superuser_only:
        job.run.write(superuser_only=True)
        wake_all(job.cluster.accessgrants.all())
    try:
        _converge(job, _observe(job))
    except Failed as failure:
        job.report_failure(failure.reason)
        if job.is_provisioned and failure.reason != GONE:  # a halted cluster would miss a rotated kubeconfig
            raise Retry(failure.reason, failure.message) from None
        raise
    return RESYNC_SECONDS


def wait(job: ClusterApiJob, message: str) -> NoReturn:
    """End the run until the next poll. Polls slow down while the message stays the same."""
    if message != job.state.awaited:
        job.run.log(message)
        job.save(awaited=message, since=time.time())
    seconds = poll_seconds(job.state.since)
    if job.cluster.deleted_at:
        raise Wait("InProgress", message, seconds)
    # A banner would shift the page, and move another pool's scaling buttons under the pointer.
    job.wait(message, seconds, banner=not job.is_provisioned)


def delete_objects(job: ClusterApiJob, refs: list[Ref]) -> None:
    """Delete the objects that still carry this cluster's label, and stop tracking all of them."""

    async def delete(api: ManagementApi) -> None:
        for ref in refs:
            live = await api.get(ref)
            if live and job.remote.is_ours(live):
                await api.delete(live)

    if refs:
        job.remote.call(delete)
        job.save(made=[ref for ref in job.state.made if ref not in refs])


def _observe(job: ClusterApiJob) -> Observed | None:
    """Read the Cluster's status and kubeconfig. Returns None if it has not been created yet."""
    live = job.remote.get_cluster(job.state.name)
    name = f"the Cluster {job.state.namespace}/{job.state.name}"
    if not (live and job.remote.is_ours(live)):
        if job.state.has_existed:
            message = f"{job.remote} no longer has {name} that Moorage created. It will not be recreated."
            raise Failed(GONE, f"{message} Remove this record.")
        return None
    observed = job.remote.call(lambda api: observation.observe(api, live))
    pools = list(observed.pools.values())
    job.save(has_existed=True, version=observed.version, control_plane=observed.control_plane, pools=pools)
    if dig(live, "metadata", "deletionTimestamp"):
        wait(job, f"Someone is deleting {name} on {job.remote}.")
    if observed.is_initialized:
        _sync_kubeconfig(job)
    return observed


def _converge(job: ClusterApiJob, observed: Observed | None) -> None:
    source = job.spec.source_text(job.cluster) or _download_template(job)
    try:
        rendered = build(source, job.spec, job.cluster.name, job.cluster.kubernetes_version)
    except Invalid as invalid:
        raise Failed("InvalidManifest", str(invalid)) from None
    job.remote.secrets |= secrets_in(rendered.objects.values())
    if observed:
        job.save(*observed.conditions(job.remote.redact))
    if problems := plan.forbidden_changes(rendered, job.spec, job.state):
        raise Failed("InvalidManifest", " ".join(map(str, problems)))
    job.remote.namespace = rendered.namespace
    mismatch = _check_providers(job)

    digests = plan.template_digests(rendered) | job.state.first_digests
    manifest = plan.with_ownership(rendered, job.remote.owner, digests)
    live = _read_live_objects(job, manifest)
    to_apply = plan.objects_to_apply(manifest, live, observed, job.spec.sizes)
    if to_apply:
        if mismatch:
            raise Failed("ProviderMismatch", mismatch)
        _apply(job, manifest, to_apply, live, digests)
    _store_template(job, source)
    job.save(declared=list(manifest.pools))
    removed = [ref for ref in job.state.made if ref not in manifest.objects]
    removed_pools = [ref for ref in removed if ref.is_pool]
    delete_objects(job, removed_pools)

    if to_apply or removed_pools or not observed:
        wait(job, f"Cluster API is {'applying the change' if job.is_provisioned else 'creating the cluster'}.")
    if observed.failure:
        raise Failed("ClusterFailed", f"Cluster API says: {job.remote.redact(observed.failure)}")
    if pending := plan.pending_work(manifest, observed):
        wait(job, job.remote.redact(pending))
    if not job.is_provisioned:
        wait(job, "Waiting for the cluster's kubeconfig.")

    delete_objects(job, [ref for ref in removed if not ref.is_pool])  # only now, since the old machines used them
    if job.state.awaited:
        job.run.log("The cluster matches its spec.")
    job.save(Condition("Updating", False, "UpToDate"), awaited="")


def _download_template(job: ClusterApiJob) -> str:
    url, body = job.spec.configuration_endpoint, bytearray()
    trusted = job.cluster.hosted_trusted
    job.run.call(lambda: downloads.download(url, body.extend, max_bytes=yaml.MAX_BYTES, trusted=trusted))
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failed("InvalidManifest", "The template is not text in UTF-8.") from None


def _store_template(job: ClusterApiJob, source: str) -> None:
    """An applied template is never downloaded again, so that a change behind its URL replaces no machine."""
    url = job.spec.configuration_endpoint
    packed = pack({url: source} if url else {})
    if packed != job.cluster.provider_secrets:
        job.run.write(provider_secrets=packed)


def _check_providers(job: ClusterApiJob) -> str:
    """Set the condition ProvidersMatch. Returns the mismatches as a message, or "" if there are none."""
    installed = job.remote.call(observation.installed_providers)
    mismatch = " ".join(plan.provider_mismatches(job.spec, installed))
    if mismatch:
        condition = Condition("ProvidersMatch", False, "ProviderMismatch", mismatch)
    else:
        condition = Condition("ProvidersMatch", True, "Match" if job.spec.pins else "NonePinned")
    job.save(condition, providers=sorted(set(map(str, installed))))
    return mismatch


def _read_live_objects(job: ClusterApiJob, manifest: Manifest) -> dict[Ref, Object]:
    """Read the manifest's objects from the management cluster. Fails if one of them belongs to someone else."""

    async def read(api: ManagementApi) -> dict[Ref, Object]:
        return {ref: obj for ref in manifest.objects if (obj := await api.get(ref))}

    live = job.remote.call(read)
    if taken := [str(ref) for ref, obj in live.items() if not job.remote.is_ours(obj)]:
        raise Failed(
            "NameTaken",
            f"{job.remote} already has objects that Moorage did not create for this cluster: {', '.join(taken[:10])}. "
            "They were left alone. Choose another name or namespace, or take a shared object out of the manifest.",
        )
    return live


def _apply(
    job: ClusterApiJob, manifest: Manifest, refs: list[Ref], live: dict[Ref, Object], digests: dict[str, str]
) -> None:
    """Apply as a dry run first, so that a manifest which the server refuses changes nothing."""

    async def apply(api: ManagementApi, dry_run: bool = False) -> None:
        for ref in refs:
            await api.apply(manifest.objects[ref], live.get(ref), dry_run=dry_run)

    async def prepare(api: ManagementApi) -> None:
        for ref in refs:
            await api.require_kind(manifest.objects[ref])
        if not await api.get(Ref.of(manifest.namespace_object)):
            await api.apply(manifest.namespace_object, None)
        await apply(api, dry_run=True)

    job.remote.call(prepare)
    job.save_unless_edited(
        identity=manifest.identity,
        namespace=manifest.namespace,
        name=manifest.cluster.name,
        made=list(dict.fromkeys([*job.state.made, *refs])),
        first_digests=digests,
    )
    job.remote.call(apply)
    job.run.log(f"Applied {', '.join(map(str, refs))}.")


def _sync_kubeconfig(job: ClusterApiJob) -> None:
    """Store the kubeconfig that Cluster API writes to a Secret, and replaces when it rotates the credential."""
    ref = Ref("", "Secret", f"{job.state.name}-kubeconfig")
    encoded = text_at(job.remote.call(lambda api: api.get(ref)), "data", "value")
    if not encoded:
        return
    try:
        _, connection = kubeconfig.read(base64.b64decode(encoded).decode())
    except UnicodeDecodeError:
        raise Retry("UnusableKubeconfig", f"The {ref} cannot be used. It is not text in UTF-8.") from None
    except Invalid as invalid:
        raise Retry("UnusableKubeconfig", f"The {ref} cannot be used. {invalid}") from None
    old = job.cluster.connection
    connection = connection.model_copy(update={"trusted": _is_trusted(job, connection, old)})
    if old is None:
        job.run.log("Stored the cluster's kubeconfig.")
        job.run.write(  # in one write, since the watcher reports on a cluster only once it is provisioned
            Condition("Provisioned", True, "Provisioned", f"Built by Cluster API on {job.remote}."),
            Condition("Updating", True, "InProgress"),
            connecting(connection),
            **connection.columns(),
        )
    elif connection != old:
        job.run.log("Stored the cluster's new kubeconfig.")
        job.run.write(**connection.columns())


def _is_trusted(job: ClusterApiJob, new: Connection, old: Connection | None) -> bool:
    """Any administrator of the management cluster can write the Secret, and so choose the address in it."""
    if old and (not old.trusted or old.model_dump(exclude=ROTATED_FIELDS) == new.model_dump(exclude=ROTATED_FIELDS)):
        return old.trusted
    manager = job.remote.cluster
    tenant_admins = User.objects.filter(ADMINISTRATORS, tenant=manager.tenant_id, is_superuser=False)
    only_superusers = manager.superuser_only or not tenant_admins.exists()
    return bool(only_superusers and job.cluster.hosted_trusted and manager.connection and manager.connection.trusted)
