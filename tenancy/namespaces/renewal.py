"""Renews a namespace's service accounts. A token is bound to its account's UID, so recreating it revokes the token."""

from collections.abc import Iterable
from typing import Any

from django.template.defaultfilters import pluralize
from lightkube import codecs
from lightkube.resources import core_v1

from clusters.kube.client import Api, call_api
from clusters.kube.connection import Connection
from console.core.models import Event, User
from console.core.reconcile.run import Run
from console.core.resource import status, writes
from console.core.values.problems import Conflict
from tenancy.models import Namespace, Project

from . import calls

TOKEN_SECRET = "kubernetes.io/service-account-token"
# These annotations tie a token Secret to the old account, or contain a copy of the token.
STALE_ANNOTATIONS = ("kubernetes.io/service-account.uid", "kubectl.kubernetes.io/last-applied-configuration")


def exposed(obj: Namespace | Project) -> Any:
    """Returns the namespaces, at or below this object, whose tokens a former member could have copied."""
    rows = Namespace.objects.filter(deleted_at=None, detached=False).exclude(former_members=[])
    return rows.filter(pk=obj.pk) if isinstance(obj, Namespace) else rows.filter(project__lineage__contains=[obj.pk])


def renew_or_decline(actor: User, obj: Namespace | Project, *, renew: bool) -> None:
    """Requests or declines a renewal: of one namespace at any time, or of a project's exposed namespaces."""
    with writes.tenant_lock(obj):
        writes.locked(actor, obj, "fill")
        rows = Namespace.objects.filter(pk=obj.pk, deleted_at=None) if isinstance(obj, Namespace) else exposed(obj)
        with status.editing(rows) as records:
            for record in records:
                if renew and record.renewal is not None:
                    raise Conflict(f"The service accounts of '{record}' are being renewed. Try again afterwards.")
                record.former_members = []
                if renew:
                    record.renewal = {}
        for record in records:
            if renew:
                Event.record(record, "RenewalAsked", "Asked for its service accounts to be renewed", actor=actor)
                writes.resume(record)
            else:
                Event.record(record, "RenewalDeclined", "Chose to keep its service accounts", actor=actor)


def recreate_accounts(record: Namespace, connection: Connection, run: Run) -> None:
    """Stores the objects first, so that a crash between deleting and recreating one loses nothing."""

    async def list_objects(api: Api) -> list[dict[str, Any]]:
        accounts = [obj async for obj in api.list(core_v1.ServiceAccount, namespace=record.namespace)]
        listing = api.list(core_v1.Secret, namespace=record.namespace, fields={"type": TOKEN_SECRET})
        return [_without_token(obj) for obj in (*accounts, *[obj async for obj in listing])]

    if "objects" not in record.renewal:
        run.write(renewal={"objects": call_api(run, connection, list_objects)})
    saved = record.renewal["objects"]
    call_api(run, connection, lambda api: _replace(api, saved))
    run.write(renewal=None)
    count = sum(obj["kind"] == "ServiceAccount" for obj in saved)
    Event.record(record, "Renewed", f"Renewed {count} service account{pluralize(count)}; old tokens are revoked")


async def _replace(api: Api, saved: Iterable[dict[str, Any]]) -> None:
    objects: list[Any] = [codecs.from_dict(obj) for obj in saved]
    # Delete the Secrets first. Otherwise Kubernetes deletes them later, and may hit the recreated ones.
    for obj in reversed(objects):
        current = await api.find(type(obj), obj.metadata.name, obj.metadata.namespace)
        if current and current.metadata.uid == obj.metadata.uid:
            await calls.force_delete(api, current)
    for obj in objects:
        obj.metadata.uid = None
        await api.apply(obj, force=True)


def _without_token(obj: Any) -> dict[str, Any]:
    fields = {key: value for key, value in obj.to_dict().items() if key != "data"}
    copied_keys = ("name", "namespace", "uid", "labels", "annotations", "ownerReferences")
    metadata = {key: value for key, value in fields["metadata"].items() if key in copied_keys}
    annotations = metadata.get("annotations", {})
    metadata["annotations"] = {key: value for key, value in annotations.items() if key not in STALE_ANNOTATIONS}
    return {**fields, "apiVersion": "v1", "kind": type(obj).__name__, "metadata": metadata}
