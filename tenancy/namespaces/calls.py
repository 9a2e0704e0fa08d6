"""The writes to a cluster that namespaces are made of."""

import re
from typing import Any

from lightkube import ApiError
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources import core_v1, networking_v1, rbac_authorization_v1
from lightkube.types import PatchType

from clusters.kube import ownership
from clusters.kube.client import Api, status_code
from tenancy.models import Namespace, NamespaceGrant
from tenancy.models.namespaces import OWN_NAMESPACE

from .manifests import CLAIM, PULL_SECRET

#: The kinds of which Moorage keeps objects inside a namespace. The bindings come first, since they must go first.
KEPT = (
    rbac_authorization_v1.RoleBinding,
    core_v1.ResourceQuota,
    core_v1.LimitRange,
    networking_v1.NetworkPolicy,
    core_v1.Secret,
)


async def put(api: Api, obj: Any) -> Any:
    """Make it exactly this. Server-side apply would leave what someone else had added."""
    if current := await api.find(type(obj), obj.metadata.name, obj.metadata.namespace):
        obj.metadata.resourceVersion = current.metadata.resourceVersion
        try:
            return await api.replace(obj)
        except ApiError as error:
            if status_code(error) == 409:  # as when a controller has just written its status
                return await put(api, obj)
            if status_code(error) != 422 or not re.search("is immutable|cannot change", str(error)):
                raise
        # It was made again by hand, with a difference in a field that cannot be changed.
        await force_out(api, current)
    obj.metadata.resourceVersion = None
    return await api.create(obj)


async def force_out(api: Api, obj: Any) -> None:
    """A member could keep it in place with a finalizer."""
    name, namespace = obj.metadata.name, obj.metadata.namespace
    await api.remove(obj)
    if (left := await api.find(type(obj), name, namespace)) and left.metadata.uid == obj.metadata.uid:
        patch = {"metadata": {"finalizers": None}}
        await api.patch(type(obj), name, patch, namespace=namespace, patch_type=PatchType.MERGE)


async def relabel(api: Api, real: Any, labels: dict[str, str | None]) -> Any:
    """None removes a label. The key in the patch keeps it from landing on a later namesake."""
    patch = {"metadata": {"uid": real.metadata.uid, "labels": labels}}
    return await api.patch(core_v1.Namespace, real.metadata.name, patch, patch_type=PatchType.MERGE)


async def discard_claimed(api: Api, record: Namespace, *kinds: Any) -> None:
    for kind in kinds:
        async for obj in api.list(kind, namespace=record.namespace, labels={CLAIM: str(record.claim)}):
            await api.remove(obj)


async def offer_pull_secret(api: Api, namespace: str, *, wanted: bool) -> Any:
    """Name the pull secret on the default service account, or take it off, and leave its others."""
    reference = {"name": PULL_SECRET}
    for tries_left in (2, 1, 0):
        account = await api.find(core_v1.ServiceAccount, "default", namespace)
        whole = account.to_dict() if account else {"metadata": {"name": "default", "namespace": namespace}}
        listed = whole.get("imagePullSecrets", [])
        if (reference in listed) == wanted:
            return account
        whole["imagePullSecrets"] = [*(each for each in listed if each != reference), *[reference] * wanted]
        try:
            return await (api.replace if account else api.create)(core_v1.ServiceAccount.from_dict(whole))
        except ApiError as error:
            if status_code(error) != 409 or not tries_left:  # Kubernetes makes this account too, at the same moment
                raise
    return None


async def keep_accounts(api: Api, record: Namespace, grants: list[NamespaceGrant]) -> None:
    """The service accounts behind kubeconfigs: those of these grants, and no others."""
    wanted, labels = {name for grant in grants for name in grant.account_names}, {CLAIM: str(record.claim)}
    accounts: list[Any] = [
        each async for each in api.list(core_v1.ServiceAccount, namespace=OWN_NAMESPACE, labels=dict(labels))
    ]
    for account in accounts:
        if account.metadata.name not in wanted:
            await api.remove(account)
    missing = wanted - {account.metadata.name for account in accounts}
    if missing and not await api.find(core_v1.Namespace, OWN_NAMESPACE):
        await ownership.apply(api, core_v1.Namespace(metadata=ObjectMeta(name=OWN_NAMESPACE)))
    for name in missing:
        metadata = ObjectMeta(name=name, namespace=OWN_NAMESPACE, labels=labels)
        await ownership.apply(api, core_v1.ServiceAccount(metadata=metadata))
