"""The Kubernetes API writes with which namespaces are reconciled."""

import re
from typing import Any

from lightkube import ApiError
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources import core_v1, networking_v1, rbac_authorization_v1
from lightkube.types import PatchType

from clusters.kube import ownership
from clusters.kube.client import Api, status_code
from tenancy.models import Namespace, NamespaceGrant
from tenancy.models.namespaces import SYSTEM_NAMESPACE

from .manifests import CLAIM, PULL_SECRET

#: The kinds of object that Moorage manages in a namespace. RoleBindings are first, so that they are deleted first.
MANAGED_KINDS = (
    rbac_authorization_v1.RoleBinding,
    core_v1.ResourceQuota,
    core_v1.LimitRange,
    networking_v1.NetworkPolicy,
    core_v1.Secret,
)


async def put(api: Api, obj: Any) -> Any:
    """Creates or replaces the object. Server-side apply would keep fields that someone else had added."""
    if current := await api.find(type(obj), obj.metadata.name, obj.metadata.namespace):
        obj.metadata.resourceVersion = current.metadata.resourceVersion
        try:
            return await api.replace(obj)
        except ApiError as error:
            if status_code(error) == 409:  # for example, a controller has just written its status
                return await put(api, obj)
            if status_code(error) != 422 or not re.search("is immutable|cannot change", str(error)):
                raise
        # Someone recreated it with a different value in an immutable field.
        await force_delete(api, current)
    obj.metadata.resourceVersion = None
    return await api.create(obj)


async def force_delete(api: Api, obj: Any) -> None:
    """Deletes the object and clears its finalizers, with which a member could otherwise block the deletion."""
    name, namespace = obj.metadata.name, obj.metadata.namespace
    await api.remove(obj)
    remaining = await api.find(type(obj), name, namespace)
    if remaining and remaining.metadata.uid == obj.metadata.uid:
        patch = {"metadata": {"finalizers": None}}
        await api.patch(type(obj), name, patch, namespace=namespace, patch_type=PatchType.MERGE)


async def relabel(api: Api, real: Any, labels: dict[str, str | None]) -> Any:
    """Patches a namespace's labels; None removes one. The UID keeps the patch off a new namespace of that name."""
    patch = {"metadata": {"uid": real.metadata.uid, "labels": labels}}
    return await api.patch(core_v1.Namespace, real.metadata.name, patch, patch_type=PatchType.MERGE)


async def delete_claimed(api: Api, record: Namespace, *kinds: Any) -> None:
    for kind in kinds:
        async for obj in api.list(kind, namespace=record.namespace, labels={CLAIM: str(record.claim)}):
            await api.remove(obj)


async def set_default_pull_secret(api: Api, namespace: str, *, wanted: bool) -> Any:
    """Adds the pull secret to the default service account, or removes it. Other pull secrets are left alone."""
    reference = {"name": PULL_SECRET}
    for tries_left in (2, 1, 0):
        account = await api.find(core_v1.ServiceAccount, "default", namespace)
        body = account.to_dict() if account else {"metadata": {"name": "default", "namespace": namespace}}
        listed = body.get("imagePullSecrets", [])
        if (reference in listed) == wanted:
            return account
        body["imagePullSecrets"] = [*listed, reference] if wanted else [other for other in listed if other != reference]
        try:
            return await (api.replace if account else api.create)(core_v1.ServiceAccount.from_dict(body))
        except ApiError as error:
            if status_code(error) != 409 or not tries_left:  # Kubernetes creates this account at the same time
                raise
    return None


async def sync_grant_accounts(api: Api, record: Namespace, grants: list[NamespaceGrant]) -> None:
    """Creates the service accounts that back these grants' kubeconfigs, and deletes the namespace's other ones."""
    wanted = {name for grant in grants for name in grant.account_names}
    labels = {CLAIM: str(record.claim)}
    listing = api.list(core_v1.ServiceAccount, namespace=SYSTEM_NAMESPACE, labels=dict(labels))
    accounts: list[Any] = [account async for account in listing]
    for account in accounts:
        if account.metadata.name not in wanted:
            await api.remove(account)
    missing = wanted - {account.metadata.name for account in accounts}
    if missing and not await api.find(core_v1.Namespace, SYSTEM_NAMESPACE):
        await ownership.apply(api, core_v1.Namespace(metadata=ObjectMeta(name=SYSTEM_NAMESPACE)))
    for name in missing:
        metadata = ObjectMeta(name=name, namespace=SYSTEM_NAMESPACE, labels=labels)
        await ownership.apply(api, core_v1.ServiceAccount(metadata=metadata))
