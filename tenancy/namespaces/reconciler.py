"""Reconciles a namespace in the cluster with its record."""

import uuid
from typing import Any

from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources import core_v1, networking_v1, rbac_authorization_v1

from clusters.kube.client import Api, call_api
from clusters.kube.connection import Connection
from console.core.models import Event
from console.core.outcomes import Retry, Wait
from console.core.reconcile.run import Run
from console.core.values.conditions import Condition
from tenancy.models import Namespace
from tenancy.models.networks import ISOLATED, isolation_by_cluster
from tenancy.registry import pull_secrets

from . import access, admission_policy, calls, manifests, renewal
from .manifests import CLAIM, PROJECT

#: The reasons which mean that the name is taken, and not that the cluster is unhealthy.
NAME_TAKEN = ("NamespaceExists", "ConflictProject")
# The watcher reports drift at once, so this resync is only a fallback.
RECHECK_SECONDS = 3600
# The watcher keeps retrying an unreachable cluster, and wakes its namespaces when it is back.
UNREACHABLE_SECONDS = 600


def reconcile(record: Namespace, run: Run) -> float | None:
    if record.detached:
        _detach(record, run)
        return None
    rights = access.update(record, run)
    connection = record.cluster.connection
    if not (connection and record.cluster.condition("Provisioned").status):
        raise Wait("WaitingForCluster", f"The cluster {record.cluster_name} is still being built.", seconds=5)
    if record.cluster.phase == "Unavailable" and record.cluster.condition("Ready").reason == "Unreachable":
        message = f"The cluster {record.cluster_name} cannot be reached. Moorage continues when it is back."
        run.write(Condition("Ready", False, "Unreachable", message))
        raise Wait("WaitingForCluster", message, seconds=UNREACHABLE_SECONDS)
    try:
        real = call_api(run, connection, lambda api: api.find(core_v1.Namespace, record.namespace))
        _claim(record, real, connection, run)
        _apply(record, real, rights, connection, run)
        _report_isolation(record, run)
    except Retry as retry:
        run.write(Condition("Ready", False, retry.reason, retry.message))
        raise
    run.write(Condition("Ready", True, "Available", f"In place on {record.cluster_name}, with its quota and people."))
    return RECHECK_SECONDS


def is_claimed_by(record: Namespace, real: Any) -> bool:
    """Whether the real namespace is this record's: by its claim label or, if that was removed, by its UID."""
    claim = (real.metadata.labels or {}).get(CLAIM)
    return claim == str(record.claim) if claim else real.metadata.uid == record.real_uid


def _claim(record: Namespace, real: Any, connection: Connection, run: Run) -> None:
    """Stores whether the namespace is created or adopted first, so a crash cannot turn a release into a deletion."""
    name = record.namespace
    labels = (real.metadata.labels or {}) if real else {}
    if real is None:
        run.write(is_claimed=True, adopted=False, labels_before={})
    elif real.metadata.deletionTimestamp:
        raise Retry("NamespaceNotActive", f"'{name}' is being deleted in the cluster. It will be recreated.")
    elif is_claimed_by(record, real):
        return
    elif CLAIM in labels:
        # This record no longer owns the namespace, so nobody may keep access through it.
        call_api(run, connection, lambda api: calls.delete_claimed(api, record, rbac_authorization_v1.RoleBinding))
        remedy = f"If that project no longer exists, an administrator can run: kubectl label namespace {name} {CLAIM}-"
        raise Retry("ConflictProject", f"Another project holds '{name}' in the cluster. {remedy}")
    elif record.adopt:
        run.write(is_claimed=True, adopted=True, labels_before=manifests.own_labels(labels))
    else:
        remedy = "An administrator can adopt it, by editing this record. Otherwise delete this, and pick another name."
        raise Retry("NamespaceExists", f"'{name}' exists in the cluster already, and was left alone. {remedy}")


def _apply(record: Namespace, real: Any, rights: access.Access, connection: Connection, run: Run) -> None:
    docker_config = pull_secrets.docker_config(record)
    bindings = [
        manifests.binding(record, role, rights.users(role), rights.grants_for(role)) for role in manifests.CLUSTER_ROLES
    ]
    objects = [manifests.quota(record), manifests.limit_range(record, record.effective_defaults())]
    if record.project.network_isolation:
        objects.append(manifests.isolation(record))
    if docker_config:
        # First in a new namespace, whose quota rejects Secrets until it has counted them. Later it goes last, so
        # that a failure to write it cannot block a change of the quota.
        objects.insert(len(objects) if record.real_uid else 0, manifests.pull_secret(record, docker_config))
    labels = manifests.labels(record)
    is_set_up = real is not None and real.metadata.uid == record.real_uid

    async def bind(api: Api) -> list[Any]:
        bound = [await calls.put(api, binding) for binding in bindings]
        await calls.sync_grant_accounts(api, record, rights.grants)  # last, so a failure cannot delay a revocation
        return bound

    async def write(api: Api) -> list[Any]:
        await admission_policy.install(api)
        if real is None:
            written = [await api.create(core_v1.Namespace(metadata=ObjectMeta(name=record.namespace, labels=labels)))]
        else:
            written = [await calls.relabel(api, real, dict(labels))]
        if not is_set_up:
            await admission_policy.verify(api, record.namespace)
        written += [await calls.put(api, obj) for obj in objects]
        unwanted = {networking_v1.NetworkPolicy, core_v1.Secret} - set(map(type, objects))
        await calls.delete_claimed(api, record, *unwanted)
        account = await calls.set_default_pull_secret(api, record.namespace, wanted=bool(docker_config))
        return [*written, account] if docker_config else written

    def apply_access() -> list[Any]:
        run.write(bound_members=sorted({*record.bound_members, *rights.users("member")}))
        bound = call_api(run, connection, bind)
        if record.renewal is not None:
            renewal.recreate_accounts(record, connection, run)
        return bound

    # Access comes first so that nothing delays a revocation, but last in a new namespace, after the policies.
    written = apply_access() if is_set_up else []
    written += call_api(run, connection, write)
    if not is_set_up:
        written += apply_access()
    if real is None and record.real_uid:
        Event.record(record, "Recreated", "It was deleted in the cluster, and has been recreated empty", warning=True)
    run.write(
        real_uid=next((obj.metadata.uid for obj in written if type(obj).__name__ == "Namespace"), record.real_uid),
        fingerprints=dict(map(manifests.fingerprint, written)),
        bound_grants=[grant.binding_id(holder) for grant in rights.grants for holder in grant.holders],
    )


def _report_isolation(record: Namespace, run: Run) -> None:
    if record.project.network_isolation:
        run.write(*isolation_by_cluster(record.tenant_id, [record.cluster_name]).values())
    elif record.condition(ISOLATED).reason:
        run.write(conditions=[stored for stored in record.conditions if stored["type"] != ISOLATED])


def _detach(record: Namespace, run: Run) -> None:
    """For an emigration, removes the project's label and role bindings. The quota and the policies stay."""

    async def detach(api: Api) -> None:
        real = await api.find(core_v1.Namespace, record.namespace)
        if real and is_claimed_by(record, real):
            await calls.delete_claimed(api, record, rbac_authorization_v1.RoleBinding)
            await calls.relabel(api, real, {PROJECT: None})

    if record.fingerprints and (connection := record.cluster.connection):
        call_api(run, connection, detach)
        run.write(fingerprints={}, bound_grants=[])


def with_outdated_pull_secret() -> list[uuid.UUID]:
    outdated = []
    for record in Namespace.objects.select_related("tenant", "project").exclude(fingerprints={}).iterator():
        config = pull_secrets.docker_config(record)
        wanted = manifests.fingerprint(manifests.pull_secret(record, config))[1] if config else None
        if wanted != record.fingerprints.get(f"Secret/{manifests.PULL_SECRET}"):
            outdated.append(record.pk)
    return outdated
