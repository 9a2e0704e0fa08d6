"""Renews a namespace's service accounts. A token names its account's key, so a new key ends every old token."""

from collections.abc import Iterable
from typing import Any

from lightkube import codecs
from lightkube.resources import core_v1

from clusters.kube.calls import call_api
from clusters.kube.client import Api
from clusters.kube.connection import Connection
from console.core.models import Event, User
from console.core.reconcile.run import Run
from console.core.resource import status, writes
from console.core.values.problems import Conflict
from tenancy.models import Namespace, Project

from . import calls

TOKEN_SECRET = "kubernetes.io/service-account-token"
# These tie a token's Secret to the old account, or hold a copy of the token.
STALE_ANNOTATIONS = ("kubernetes.io/service-account.uid", "kubectl.kubernetes.io/last-applied-configuration")


def exposed(obj: Namespace | Project) -> Any:
    """The namespaces, here and below, whose tokens someone who has left could have taken."""
    rows = Namespace.objects.filter(deleted_at=None, detached=False).exclude(former_members=[])
    return rows.filter(pk=obj.pk) if isinstance(obj, Namespace) else rows.filter(project__lineage__contains=[obj.pk])


def answer_offer(actor: User, obj: Namespace | Project, *, renew: bool) -> None:
    """For a project, this covers the exposed namespaces. One namespace can be renewed at any time."""
    with writes.exclusively(obj):
        writes.locked(actor, obj, "fill")
        rows = Namespace.objects.filter(pk=obj.pk, deleted_at=None) if isinstance(obj, Namespace) else exposed(obj)
        with status.editing(rows) as records:
            for record in records:
                if renew and record.renewal is not None:
                    raise Conflict(f"The service accounts of '{record}' are being renewed. Ask again once that ends.")
                record.former_members, record.renewal = [], {} if renew else record.renewal
        for record in records:
            if renew:
                Event.record(record, "RenewalAsked", "Asked for its service accounts to be renewed", actor=actor)
                writes.resume(record)
            else:
                Event.record(record, "RenewalDeclined", "Chose to keep its service accounts", actor=actor)


def carry_out(record: Namespace, connection: Connection, run: Run) -> None:
    """The objects are saved first, so that a crash between deleting and creating one loses nothing."""

    async def survey(api: Api) -> list[dict[str, Any]]:
        accounts = [each async for each in api.list(core_v1.ServiceAccount, namespace=record.namespace)]
        listing = api.list(core_v1.Secret, namespace=record.namespace, fields={"type": TOKEN_SECRET})
        return [_without_token(each) for each in (*accounts, *[each async for each in listing])]

    if "objects" not in record.renewal:
        run.write(renewal={"objects": call_api(run, connection, survey)})
    saved = record.renewal["objects"]
    call_api(run, connection, lambda api: _replace(api, saved))
    run.write(renewal=None)
    count = sum(each["kind"] == "ServiceAccount" for each in saved)
    Event.record(record, "Renewed", f"Renewed {count} service account{'s' * (count != 1)}; all earlier tokens are void")


async def _replace(api: Api, saved: Iterable[dict[str, Any]]) -> None:
    objects: list[Any] = [codecs.from_dict(each) for each in saved]
    # The Secrets go first. Kubernetes would otherwise clear them away by itself, late enough to catch the new ones.
    for obj in reversed(objects):
        current = await api.find(type(obj), obj.metadata.name, obj.metadata.namespace)
        if current and current.metadata.uid == obj.metadata.uid:
            await calls.force_out(api, current)
    for obj in objects:
        obj.metadata.uid = None
        await api.apply(obj, force=True)


def _without_token(obj: Any) -> dict[str, Any]:
    whole = {key: value for key, value in obj.to_dict().items() if key != "data"}
    kept = ("name", "namespace", "uid", "labels", "annotations", "ownerReferences")
    metadata = {key: value for key, value in whole["metadata"].items() if key in kept}
    notes = metadata.get("annotations", {})
    metadata["annotations"] = {key: value for key, value in notes.items() if key not in STALE_ANNOTATIONS}
    return {**whole, "apiVersion": "v1", "kind": type(obj).__name__, "metadata": metadata}
