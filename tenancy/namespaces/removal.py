"""Deletes a namespace that Moorage made, and releases one that it adopted."""

import uuid
from typing import Any

from django.utils import timezone
from lightkube import operators
from lightkube.core.generic_client import ALL_NS
from lightkube.resources import core_v1, rbac_authorization_v1

from clusters.access import revocations
from clusters.kube.calls import call_api
from clusters.kube.client import Api
from clusters.models import Cluster
from console.core.outcomes import Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion
from console.core.resource.queue import wake_all
from console.core.values.conditions import BLOCKED
from tenancy.models import Namespace

from . import calls, guard
from .manifests import CLAIM, OWN_LABELS, PROJECT, TENANT
from .reconciler import is_ours

REVOCATION = "Namespace"


def holds_anything(record: Namespace) -> bool:
    return record.is_claimed and not record.detached


def remove(record: Namespace, run: Run) -> None:
    connection = record.cluster.connection
    if not (connection and holds_anything(record)):
        return
    is_last = not Namespace.objects.filter(cluster=record.cluster, deleted_at=None).exists()

    async def take_away(api: Api) -> Any:
        """Returns the real namespace for as long as it is still going."""
        await _revoke(api, record)
        real = await api.find(core_v1.Namespace, record.namespace)
        if real and is_ours(record, real):
            if not record.adopted:
                if not real.metadata.deletionTimestamp:
                    await api.remove(real)
                return real
            await calls.discard_claimed(api, record, *calls.KEPT)
            await calls.offer_pull_secret(api, record.namespace, wanted=False)
            await calls.relabel(api, real, dict.fromkeys(OWN_LABELS) | record.labels_before)
        if is_last:
            await guard.remove_if_unused(api)
        return None

    if going := call_api(run, connection, take_away):
        holdups = " ".join(each.message for each in going.status.conditions or () if each.status == "True")
        message = f"Kubernetes is removing what is in it. {holdups}".strip()
        if record.deleted_at and timezone.now() - record.deleted_at > deletion.FORCE_GRACE_PERIOD:
            raise Wait(BLOCKED, message)
        raise Wait("Terminating", message, seconds=2)
    run.write(is_claimed=False)


def revoke_later(record: Namespace) -> None:
    """For a record that is dropped before its deletion has run. The real namespace stays, and the access goes."""
    if holds_anything(record):
        description = f"The people's access to the namespace '{record.namespace}'"
        revocations.request(
            record.cluster, REVOCATION, description, namespace=record.namespace, claim=str(record.claim)
        )


async def revoke_left(api: Api, cluster: Cluster, namespace: str, claim: str) -> None:
    await _revoke(api, Namespace(namespace=namespace, claim=uuid.UUID(claim)))


async def _revoke(api: Api, record: Namespace) -> None:
    await calls.discard_claimed(api, record, rbac_authorization_v1.RoleBinding)
    await calls.keep_accounts(api, record, [])


def revoke_revived(cluster: Cluster, run: Run) -> None:
    """A restore brings back namespaces that were deleted or released since.

    They stay, with their Pod Security and their isolation. The people's access, the quota and the claim go.
    """
    kinds = (
        *(rbac_authorization_v1.RoleBinding, core_v1.ServiceAccount),
        *(core_v1.ResourceQuota, core_v1.LimitRange, core_v1.Secret),
    )

    async def revoke(api: Api) -> None:
        listings: list[Any] = [api.list(kind, namespace=ALL_NS, labels={CLAIM: operators.exists()}) for kind in kinds]
        listings.append(api.list(core_v1.Namespace, labels={CLAIM: operators.exists()}))
        found: list[Any] = [each for listing in listings async for each in listing]
        # Of all clusters, since another tenant may have imported this one.
        claims = {str(claim) async for claim in Namespace.objects.values_list("claim", flat=True)}
        for each in found:
            if each.metadata.labels[CLAIM] in claims:
                continue
            if isinstance(each, core_v1.Namespace):
                await calls.relabel(api, each, dict.fromkeys((CLAIM, PROJECT, TENANT)))
            else:
                await api.remove(each)

    assert cluster.connection
    call_api(run, cluster.connection, revoke)
    wake_all(cluster.namespaces.all())


def removed(record: Namespace) -> list[str]:
    if not holds_anything(record):
        return []
    place = f"'{record.namespace}' on {record.cluster_name}"
    if record.adopted:
        return [f"The quota, the guards and the labels that Moorage put on {place}"]
    return [f"The namespace {place}, with all that is in it"]


FINALIZER = deletion.Finalizer(
    "Removing it from the cluster",
    remove,
    removed,
    loses_data=lambda record: holds_anything(record) and not record.adopted,
)
