"""Makes a namespace in the cluster what its record says, and keeps it so."""

import uuid
from typing import Any

from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources import core_v1, networking_v1, rbac_authorization_v1

from clusters.kube.calls import call_api
from clusters.kube.client import Api
from clusters.kube.connection import Connection
from console.core.models import Event
from console.core.outcomes import Retry, Wait
from console.core.reconcile.run import Run
from console.core.values.conditions import Condition
from tenancy.models import Namespace
from tenancy.models.networks import ISOLATED, isolation_on
from tenancy.registry import pull_secrets

from . import calls, guard, manifests, people, renewal
from .manifests import CLAIM, PROJECT

#: The reasons that say the name is someone else's, and nothing of the cluster's health.
NAME_TAKEN = ("NamespaceExists", "ConflictProject")
# The watcher reports drift at once. This is in case it missed any.
RECHECK_SECONDS = 3600
# The watcher keeps calling a cluster that is away, and its return wakes its namespaces.
UNREACHABLE_SECONDS = 600


def reconcile(record: Namespace, run: Run) -> float | None:
    if record.detached:
        _let_go(record, run)
        return None
    access = people.settle(record, run)
    connection = record.cluster.connection
    if not (connection and record.cluster.condition("Provisioned").status):
        raise Wait("WaitingForCluster", f"The cluster {record.cluster_name} is still being built.", seconds=5)
    if record.cluster.phase == "Unavailable" and record.cluster.condition("Ready").reason == "Unreachable":
        message = f"The cluster {record.cluster_name} cannot be reached. Moorage goes on when it answers."
        run.write(Condition("Ready", False, "Unreachable", message))
        raise Wait("WaitingForCluster", message, seconds=UNREACHABLE_SECONDS)
    try:
        real = call_api(run, connection, lambda api: api.find(core_v1.Namespace, record.namespace))
        _claim(record, real, connection, run)
        _write(record, real, access, connection, run)
        _report_isolation(record, run)
    except Retry as retry:
        run.write(Condition("Ready", False, retry.reason, retry.message))
        raise
    run.write(Condition("Ready", True, "Available", f"In place on {record.cluster_name}, with its quota and people."))
    return RECHECK_SECONDS


def is_ours(record: Namespace, real: Any) -> bool:
    """By its claim or, where someone took the label off, by its key."""
    claim = (real.metadata.labels or {}).get(CLAIM)
    return claim == str(record.claim) if claim else real.metadata.uid == record.real_uid


def _claim(record: Namespace, real: Any, connection: Connection, run: Run) -> None:
    """Record whose the namespace is before touching it, so that a crash cannot turn a release into a deletion."""
    name, labels = record.namespace, (real and real.metadata.labels) or {}
    if real is None:
        run.write(is_claimed=True, adopted=False, labels_before={})
    elif real.metadata.deletionTimestamp:
        raise Retry("NamespaceNotActive", f"'{name}' is being deleted in the cluster. It will be made again.")
    elif is_ours(record, real):
        return
    elif CLAIM in labels:
        # Nobody may keep access through a record that no longer answers for the namespace.
        call_api(run, connection, lambda api: calls.discard_claimed(api, record, rbac_authorization_v1.RoleBinding))
        remedy = f"If nothing does any more, an administrator can run: kubectl label namespace {name} {CLAIM}-"
        raise Retry("ConflictProject", f"Another project holds '{name}' in the cluster. {remedy}")
    elif record.adopt:
        run.write(is_claimed=True, adopted=True, labels_before=manifests.own_labels(labels))
    else:
        remedy = "An administrator can adopt it, by editing this record. Otherwise delete this, and pick another name."
        raise Retry("NamespaceExists", f"'{name}' exists in the cluster already, and was left alone. {remedy}")


def _write(record: Namespace, real: Any, access: people.Access, connection: Connection, run: Run) -> None:
    docker_config = pull_secrets.docker_config(record)
    bindings = [
        manifests.binding(record, role, access.named(role), access.granted(role)) for role in manifests.CLUSTER_ROLES
    ]
    others = [manifests.quota(record), manifests.limit_range(record, record.effective_defaults())]
    if record.project.network_isolation:
        others.append(manifests.isolation(record))
    if docker_config:  # a new quota refuses Secrets until it has counted them; later, nothing may hold up the quota
        others.insert(len(others) if record.real_uid else 0, manifests.pull_secret(record, docker_config))
    labels = manifests.labels(record)
    is_set_up = real is not None and real.metadata.uid == record.real_uid

    async def bind(api: Api) -> list[Any]:
        bound = [await calls.put(api, binding) for binding in bindings]
        await calls.keep_accounts(api, record, access.grants)  # last, since a refused account must keep nobody in
        return bound

    async def write(api: Api) -> list[Any]:
        await guard.install(api)
        if real is None:
            written = [await api.create(core_v1.Namespace(metadata=ObjectMeta(name=record.namespace, labels=labels)))]
        else:
            written = [await calls.relabel(api, real, dict(labels))]
        if not is_set_up:
            await guard.prove(api, record.namespace)
        written += [await calls.put(api, obj) for obj in others]
        unwanted = {networking_v1.NetworkPolicy, core_v1.Secret} - set(map(type, others))
        await calls.discard_claimed(api, record, *unwanted)
        account = await calls.offer_pull_secret(api, record.namespace, wanted=bool(docker_config))
        return written + [account] * bool(docker_config)

    def settle_access() -> list[Any]:
        run.write(bound_members=sorted({*record.bound_members, *access.named("member")}))
        bound = call_api(run, connection, bind)
        if record.renewal is not None:
            renewal.carry_out(record, connection, run)
        return bound

    # Nothing may hold up the end of someone's access, and nobody gets any before the guards stand.
    written = settle_access() if is_set_up else []
    written += call_api(run, connection, write)
    written += [] if is_set_up else settle_access()
    if real is None and record.real_uid:
        Event.record(record, "Recreated", "It had been deleted in the cluster, and was made again, empty", warning=True)
    run.write(
        real_uid=next((obj.metadata.uid for obj in written if type(obj).__name__ == "Namespace"), record.real_uid),
        fingerprints=dict(map(manifests.fingerprint, written)),
        bound_grants=[grant.binding_mark(holder) for grant in access.grants for holder in grant.holders],
    )


def _report_isolation(record: Namespace, run: Run) -> None:
    if record.project.network_isolation:
        run.write(*isolation_on(record.tenant_id, [record.cluster_name]).values())
    elif record.condition(ISOLATED).reason:
        run.write(conditions=[each for each in record.conditions if each["type"] != ISOLATED])


def _let_go(record: Namespace, run: Run) -> None:
    """For an emigration: take the project and its people off the namespace. The quota and the guards stay."""

    async def detach(api: Api) -> None:
        real = await api.find(core_v1.Namespace, record.namespace)
        if real and is_ours(record, real):
            await calls.discard_claimed(api, record, rbac_authorization_v1.RoleBinding)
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
