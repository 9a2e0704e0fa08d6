"""Deletes a namespace that Moorage created, or releases one that it adopted."""

import uuid
from typing import Any

from django.utils import timezone
from lightkube import operators
from lightkube.core.generic_client import ALL_NS
from lightkube.resources import core_v1
from lightkube.resources.rbac_authorization_v1 import RoleBinding

from clusters.access import revocations
from clusters.kube.client import Api, call_api
from clusters.models import Cluster
from console.core.outcomes import Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion
from console.core.resource.queue import wake_all
from console.core.values.conditions import BLOCKED
from tenancy.models import Namespace

from . import admission_policy, calls
from .manifests import CLAIM, OWN_LABELS, PROJECT, TENANT
from .reconciler import is_claimed_by

REVOCATION = "Namespace"


def _owns_real_namespace(record: Namespace) -> bool:
    return record.is_claimed and not record.detached


def remove(record: Namespace, run: Run) -> None:
    connection = record.cluster.connection
    if not (connection and _owns_real_namespace(record)):
        return
    is_last = not Namespace.objects.filter(cluster=record.cluster, deleted_at=None).exists()

    async def delete_or_release(api: Api) -> Any:
        """Returns the real namespace while it is still terminating."""
        await _revoke(api, record)
        real = await api.find(core_v1.Namespace, record.namespace)
        if real and is_claimed_by(record, real):
            if not record.adopted:
                if not real.metadata.deletionTimestamp:
                    await api.remove(real)
                return real
            await calls.delete_claimed(api, record, *calls.MANAGED_KINDS)
            await calls.set_default_pull_secret(api, record.namespace, wanted=False)
            await calls.relabel(api, real, dict.fromkeys(OWN_LABELS) | record.labels_before)
        if is_last:
            await admission_policy.remove_if_unused(api)
        return None

    if terminating := call_api(run, connection, delete_or_release):
        blockers = " ".join(item.message for item in terminating.status.conditions or () if item.status == "True")
        message = f"Kubernetes is removing what is in it. {blockers}".strip()
        if record.deleted_at and timezone.now() - record.deleted_at > deletion.FORCE_GRACE_PERIOD:
            raise Wait(BLOCKED, message)
        raise Wait("Terminating", message, seconds=2)
    run.write(is_claimed=False)


def queue_revocation(record: Namespace) -> None:
    """After a forced deletion, has access revoked once the cluster answers. The real namespace stays."""
    if _owns_real_namespace(record):
        description = f"The people's access to the namespace '{record.namespace}'"
        claim = str(record.claim)
        revocations.request(record.cluster, REVOCATION, description, namespace=record.namespace, claim=claim)


async def run_revocation(api: Api, cluster: Cluster, namespace: str, claim: str) -> None:
    await _revoke(api, Namespace(namespace=namespace, claim=uuid.UUID(claim)))


async def _revoke(api: Api, record: Namespace) -> None:
    await calls.delete_claimed(api, record, RoleBinding)
    await calls.sync_grant_accounts(api, record, [])


def revoke_restored(cluster: Cluster, run: Run) -> None:
    """A post-restore hook for namespaces that were deleted or released after the snapshot was taken.

    They stay, with their Pod Security labels and isolation, but lose their role bindings, quota and claim.
    """
    kinds = (RoleBinding, core_v1.ServiceAccount, core_v1.ResourceQuota, core_v1.LimitRange, core_v1.Secret)

    async def revoke(api: Api) -> None:
        listings: list[Any] = [api.list(kind, namespace=ALL_NS, labels={CLAIM: operators.exists()}) for kind in kinds]
        listings.append(api.list(core_v1.Namespace, labels={CLAIM: operators.exists()}))
        claimed: list[Any] = [obj for listing in listings async for obj in listing]
        # The claims of all clusters count, because another tenant may have imported this same cluster.
        claims = {str(claim) async for claim in Namespace.objects.values_list("claim", flat=True)}
        for obj in claimed:
            if obj.metadata.labels[CLAIM] in claims:
                continue
            if isinstance(obj, core_v1.Namespace):
                await calls.relabel(api, obj, dict.fromkeys((CLAIM, PROJECT, TENANT)))
            else:
                await api.remove(obj)

    assert cluster.connection
    call_api(run, cluster.connection, revoke)
    wake_all(cluster.namespaces.all())


def _describe_removal(record: Namespace) -> list[str]:
    if not _owns_real_namespace(record):
        return []
    place = f"'{record.namespace}' on {record.cluster_name}"
    if record.adopted:
        return [f"The quota, the policies and the labels that Moorage put on {place}"]
    return [f"The namespace {place}, with all that is in it"]


FINALIZER = deletion.Finalizer(
    "Removing it from the cluster",
    remove,
    _describe_removal,
    loses_data=lambda record: _owns_real_namespace(record) and not record.adopted,
)
