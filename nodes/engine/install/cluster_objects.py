"""Applies the built-in objects to a cluster. A manual edit is never overwritten without a warning."""

import asyncio
import re
import time
import uuid
from dataclasses import replace
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async
from django.db.models import Q
from lightkube import ApiError
from lightkube.resources.apps_v1 import Deployment
from lightkube.resources.core_v1 import ConfigMap, Pod, Service
from lightkube.types import PatchType

from clusters.kube import ownership
from clusters.kube.client import Api, status_code
from clusters.kube.errors import NotOurs
from clusters.models import Cluster
from clusters.watch.mirrors import OptionalMirror, Source, Write
from console.core.models import Event
from console.core.resource import status
from console.core.resource.queue import wake_all

from . import builtin_objects, corefile, plan
from .build import Build
from .builtin_objects import DNS, DNS_LABELS, DNS_SERVICE, NAMESPACE, STANDBY

HANDOVER_SECONDS = 30
COREFILE_ADVICE = (
    f"Put zones in keys of that ConfigMap that end in {corefile.ZONES}, "
    f"and lines for the main zone in keys that end in {corefile.LINES}."
)


async def apply(build: Build, api: Api) -> None:
    # If the objects differ only by the Corefile imports that a newer Moorage adds, manual edits stay.
    keeps_edits = build.cluster.add_ons_digest == plan.add_ons_digest(replace(build.layout, has_dns_imports=False))
    objects = builtin_objects.objects(build.layout)
    if is_moving := build.layout.addons.is_hardened and await _serves_earlier_port(api):
        objects.sort(key=lambda obj: isinstance(obj, Service))
    for obj in objects:
        try:
            if is_moving and isinstance(obj, Service):
                await _wait_for_updated_pod(api)
            await _apply_one(build, api, obj, keeps_edits)
            if is_moving and isinstance(obj, ConfigMap):
                await _move_zones(build, api)
        except NotOurs as error:
            await _report(build, "NotOurs", str(error))
    if not builtin_objects.standby_hosts(build.layout):
        await _remove_standby(build, api)


async def _serves_earlier_port(api: Api) -> bool:
    service = await api.find(Service, DNS_SERVICE, NAMESPACE)
    return bool(service) and any(port.targetPort == corefile.EARLIER_PORT for port in service.spec.ports)


async def _move_zones(build: Build, api: Api) -> None:
    config = await api.get(ConfigMap, DNS, namespace=NAMESPACE)
    if config.metadata and (moved := corefile.zones_on_new_port(config.data or {})):
        patch = {"metadata": {"resourceVersion": config.metadata.resourceVersion}, "data": moved}
        await api.patch(ConfigMap, DNS, patch, namespace=NAMESPACE, patch_type=PatchType.MERGE)
        await build.log(f"Moved the DNS zones in {', '.join(moved)} to port {corefile.PORT}")


async def _wait_for_updated_pod(api: Api) -> None:
    """The Service changes its port only once a pod answers there, so that the old pods serve until then."""
    deadline = time.monotonic() + HANDOVER_SECONDS
    while time.monotonic() < deadline:
        pods: list[Any] = [pod async for pod in api.list(Pod, namespace=NAMESPACE, labels=dict(DNS_LABELS))]
        states = [state for pod in pods if pod.spec.containers[0].ports for state in pod.status.containerStatuses or ()]
        if any(state.ready for state in states):
            return
        await asyncio.sleep(0.2)


async def _apply_one(build: Build, api: Api, obj: Any, keeps_edits: bool) -> None:
    existing = await api.find(type(obj), obj.metadata.name, obj.metadata.namespace)
    name = ownership.describe(obj)
    if not (existing and ownership.is_ours(existing) and (fields := await _edited_fields(api, obj))):
        return await ownership.apply(api, obj)
    advice = f" {COREFILE_ADVICE}" if isinstance(obj, ConfigMap) else ""
    if keeps_edits:
        message = f"The {name} was changed by hand ({fields}). That stays only until Moorage next has to change it."
        return await _report(build, "ChangedByHand", message + advice)
    message = f"Overwrote what was changed by hand in the {name}: {fields}."
    if isinstance(obj, ConfigMap):
        saved = corefile.preserved_keys(existing.data["Corefile"], existing.data)
        # One patch with the new Corefile, so that CoreDNS never reads a zone twice.
        patch = {"metadata": {"resourceVersion": existing.metadata.resourceVersion}, "data": saved | (obj.data or {})}
        await api.patch(ConfigMap, DNS, patch, namespace=NAMESPACE, patch_type=PatchType.MERGE)
        message += f" It is kept in the keys {', '.join(saved)}."
    await ownership.apply(api, obj)
    await _report(build, "Overwritten", message + advice)


async def _edited_fields(api: Api, obj: Any) -> str:
    """Return the fields that somebody else manages, as named by the conflicts of a dry-run server-side apply."""
    try:
        await api.apply(obj, dry_run=True)
    except ApiError as error:
        if status_code(error) != 409:
            raise
        # Moorage's own patches also conflict, under the same manager name.
        causes = error.status.details.causes if error.status.details else None
        foreign = [cause for cause in causes or () if not re.match(r'conflict with "moorage"', cause.message or "")]
        return ", ".join(sorted({str(cause.field).lstrip(".") for cause in foreign})[:10])
    return ""


async def _remove_standby(build: Build, api: Api) -> None:
    standby = await api.find(Deployment, STANDBY, NAMESPACE)
    if not standby:
        return
    deadline = time.monotonic() + HANDOVER_SECONDS
    while is_serving(standby) and not is_serving(await api.find(Deployment, DNS, NAMESPACE)):
        if time.monotonic() > deadline:
            break
        await asyncio.sleep(0.5)
    await ownership.delete(api, Deployment, STANDBY, NAMESPACE)
    await build.log("Cluster DNS is back on the workers")


def is_serving(deployment: Any) -> bool:
    return bool(deployment and deployment.status and deployment.status.readyReplicas)


async def _report(build: Build, reason: str, message: str) -> None:
    await sync_to_async(build.run.log)(message, error=True)
    await sync_to_async(Event.record)(build.cluster, reason, message, warning=True)


class DnsObjectsMirror(OptionalMirror):
    """Watches the DNS objects, and has them recreated when one is deleted."""

    sources = tuple(
        Source(kind, {"namespace": NAMESPACE, "fields": {"metadata.name": name}})
        for kind, name in ((Service, DNS_SERVICE), (Deployment, DNS), (ConfigMap, DNS))
    )

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        super().__init__(cluster_uid)
        self.present: set[type] = set()

    @classmethod
    def wanted_by(cls) -> Q:
        return Q(provider_name=Cluster.ENGINE, custody="") & ~Q(stored_inheritance__contains={"keeps_dns": True})

    def observe(self, obj: Any, *, deleted: bool) -> bool:
        if deleted:
            self.present.discard(type(obj))
        else:
            self.present.add(type(obj))
        return deleted

    def flush(self) -> Write:
        return partial(_request_recreation, self.cluster_uid) if len(self.present) < len(self.sources) else self.lost()

    def lost(self) -> Write:
        return lambda: None


def _request_recreation(cluster_uid: uuid.UUID) -> None:
    rows = Cluster.objects.filter(pk=cluster_uid, deleted_at=None, custody="")
    with status.editing(rows.exclude(add_ons_digest="")) as clusters:
        for cluster in clusters:
            cluster.add_ons_digest = ""
            Event.record(cluster, "DNSDeleted", "A DNS object was deleted, and is being recreated", warning=True)
            wake_all(rows)
