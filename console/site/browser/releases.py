"""The Helm releases in a cluster, whoever installed them, as helm's own records describe them."""

import base64
import json
import zlib
from dataclasses import dataclass
from typing import Any

from asgiref.sync import async_to_sync

from clusters.helm import program
from clusters.kube.client import ERRORS, Api, explain
from clusters.kubectl.rights import Acting, Refused
from console.core.outcomes import Failed, Retry
from console.site.workloads import calls
from console.site.workloads.objects import Object, State

from .client import Client
from .discovery import CONFIG_MAPS, SECRETS, Resource

MAX_RELEASE_BYTES = 16 << 20
MAX_HISTORY = 10
#: A rollback runs within its request.
ROLLBACK_SECONDS = 45
TONES = {"deployed": "good", "failed": "bad", "superseded": "idle", "uninstalled": "off", "unknown": "bad"}


@dataclass(frozen=True)
class Record:
    """One revision, by the labels of the Secret or ConfigMap that stores it."""

    storage: Resource
    meta: Object

    @property
    def name(self) -> str:
        return str(self.meta["labels"]["name"])

    @property
    def number(self) -> int:
        return int(self.meta["labels"]["version"])

    @property
    def state(self) -> State:
        status = self.meta["labels"].get("status", "unknown")
        return State(status.replace("-", " ").capitalize(), TONES.get(status, "busy"))


@dataclass(frozen=True)
class Revision:
    record: Record
    chart: str = ""
    app_version: str = ""
    description: str = ""
    #: None if the record cannot be read.
    values: Object | None = None


def latest(client: Client) -> tuple[list[Record], bool]:
    """Returns each release's last revision, and whether there are more than were read."""
    found, is_truncated = _records(client, "status!=superseded")
    by_release = {(record.meta["namespace"], record.name): record for record in reversed(found)}
    return [by_release[key] for key in sorted(by_release)], is_truncated


def records(client: Client, name: str) -> list[Record]:
    """Newest first."""
    found, _ = _records(client, f"name={name}")
    if not found:
        raise Refused(404, f"The namespace {client.namespace} has no Helm release named {name}.")
    return [record for record in found if record.storage == found[0].storage]


def read(client: Client, stored: list[Record]) -> list[Revision]:
    requests = [calls.Request(record.storage.path(client.namespace, record.meta["name"])) for record in stored]
    revisions = []
    for record, answer in zip(stored, calls.send_all(client.acting, requests), strict=True):
        if isinstance(answer, Refused):
            raise answer
        try:
            release = _unpack(record, answer)
            chart, values = release["chart"]["metadata"], dict(release.get("config") or {})
            description = str(release["info"].get("description", ""))[:500]
            revisions.append(
                Revision(
                    record, f"{chart['name']} {chart['version']}", chart.get("appVersion", ""), description, values
                )
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error):
            revisions.append(Revision(record, description="Its record cannot be read."))
    return revisions


def masked(values: Any) -> Any:
    if isinstance(values, dict):
        return {key: masked(value) for key, value in values.items()}
    return list(map(masked, values)) if isinstance(values, list) else "(hidden)"


def roll_back(client: Client, target: Record) -> None:
    acting = client.scope.acting(client.user, client.namespace, "change")
    client.audit("ClusterWritten", f"helm rollback {target.name} {target.number} --namespace {client.namespace}")
    try:
        async_to_sync(_run_rollback)(acting, target)
    except (Retry, Failed) as failure:
        raise Refused(409, failure.message) from failure
    except ERRORS as error:
        raise Refused(502, explain(error, acting.connection)[1]) from error


async def _run_rollback(acting: Acting, target: Record) -> None:
    arguments = ("rollback", target.name, str(target.number), "--history-max=0")  # or it would delete old revisions
    async with Api(acting.connection, acting.identity.headers) as api:
        driver = target.storage.kind.lower()
        await program.run(api, target.meta["namespace"], {}, *arguments, hook_seconds=ROLLBACK_SECONDS, driver=driver)


def _records(client: Client, selector: str) -> tuple[list[Record], bool]:
    found, is_truncated = [], False
    for storage in (SECRETS, CONFIG_MAPS):
        listing = client.listing(storage, only_metadata=True, labelSelector=f"owner=helm,name,version,{selector}")
        is_truncated |= listing.is_truncated
        labelled = (Record(storage, item["metadata"]) for item in listing.items)
        found += [record for record in labelled if record.name and record.meta["labels"]["version"].isdecimal()]
    return sorted(found, key=lambda record: record.number, reverse=True), is_truncated


def _unpack(record: Record, obj: Object) -> Any:
    encoded = obj["data"]["release"]
    packed = base64.b64decode(base64.b64decode(encoded) if record.storage == SECRETS else encoded)
    return json.loads(zlib.decompressobj(wbits=31).decompress(packed, MAX_RELEASE_BYTES))
