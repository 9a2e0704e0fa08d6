"""Packs what the console, the API server and the hosts say about a cluster or a node into one file, with no secret."""

import asyncio
import gzip
import json
import re
import secrets
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from asgiref.sync import async_to_sync
from django.http import HttpResponse
from django.utils import timezone
from lightkube.core.generic_client import ALL_NS
from lightkube.resources import core_v1

from clusters.kube.client import ERRORS, Api, explain
from clusters.kube.connection import Connection
from clusters.models import Cluster
from console import VERSION
from console.core import kinds
from console.core.http.attachments import attachment
from console.core.models import Event, LogLine, Resource, User
from console.core.outcomes import Outcome
from console.core.resource import writes
from console.core.values.conditions import timestamp
from nodes.binaries.images import archive
from nodes.engine.health.actions import require_host
from nodes.engine.topology import loader
from nodes.engine.upgrade.actions import require_built
from nodes.models import EtcdCluster, HostHealth, Node
from nodes.ssh.shell import Shell
from nodes.status.serving import pod_fault

from .redaction import Redactor, secrets_of

COLLECT = Path(__file__).with_name("collect.sh").read_text()
MAX_HOSTS = 12
MAX_NODES = 500
MAX_OBJECTS = 5000
MAX_HOST_BYTES = 24 << 20
MAX_SECONDS = 45
#: Users' free text, which may hold anything.
LEFT_OUT = ("annotations", "nodeAnnotations", "currentNodeAnnotations", "desiredNodeAnnotations", "nodeTemplateSpec")


def download(actor: User, subject: Cluster | Node) -> HttpResponse:
    writes.require_change(actor, subject)
    cluster = Cluster.objects.for_display().get(pk=subject.cluster_id if isinstance(subject, Node) else subject.pk)
    require_built(cluster)
    if isinstance(subject, Node):
        require_host(subject)
    nodes = [node for node in loader.all_nodes(cluster) if subject in (cluster, node)]
    records = {health.pk: health for health in HostHealth.objects.filter(node__cluster=cluster)}
    nodes.sort(key=lambda node: (not node.is_core, node.is_ready and not node.host_fault))
    hosts = [node for node in nodes if node.pk in records and node.power == "on"][:MAX_HOSTS]
    Event.record(subject, "SupportBundleMade", "Downloaded a support bundle", actor=actor)

    files = _from_console(subject, cluster, nodes[:MAX_NODES], records)
    shells = {node.name: (Shell(node.hop), list(records[node.pk].whole_manifest.units)) for node in hosts}
    files |= async_to_sync(_from_outside)(cluster.connection, shells, subject.name if subject != cluster else "")
    files["README.txt"] = (
        f"Moorage {VERSION}, {timestamp()}. Hosts read: {len(hosts)} of {len(nodes)}, control plane and faulty first.\n"
        "Keys, Secrets, ConfigMaps, and the environment and arguments of pods were not read. Known secrets, and what "
        "looks like one, were replaced.\n"
    )
    name, redact = f"support-{subject.name}-{timezone.now():%Y%m%d-%H%M%S}", Redactor(secrets_of(cluster, nodes))
    members = {f"{name}/{path}": redact(text).encode() for path, text in sorted(files.items())}
    response = attachment(f"{name}.tar.gz", gzip.compress(archive(members, lambda path: 0o644), 3), "application/gzip")
    response["Cache-Control"] = "no-store"
    return response


def _from_console(subject: Resource, cluster: Cluster, nodes: Sequence[Node], records: Any) -> dict[str, str]:
    others = [*EtcdCluster.objects.filter(cluster=cluster), *cluster.nodepools.all(), *cluster.operations.all()[:20]]
    files = {f"console/{obj.plural}/{obj.name}.json": _document(obj) for obj in (cluster, *others, *nodes)}
    for node in nodes:
        if health := records.get(node.pk):
            shown = {"findings": health.findings, "repairs": health.repairs, "system": health.system}
            files[f"hosts/{node.name}/diagnosis.json"] = json.dumps(shown, indent=2)
    events = Event.objects.about(subject)[:1000]
    lines = (f"{timestamp(each.created_at)} {each.subject_name} {each.reason}: {each.message}\n" for each in events)
    files["console/events.log"] = "".join(lines)
    log = LogLine.last(cluster, LogLine.MAX_PER_SUBJECT)
    files["console/cluster.log"] = "".join(f"{timestamp(line.created_at)} {line.source} {line.text}\n" for line in log)
    return files


def _document(obj: Resource) -> str:
    def pruned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: pruned(item) for key, item in value.items() if key not in LEFT_OUT}
        return value

    return json.dumps(pruned(kinds.of(type(obj)).api.serializer_class(obj).data), indent=2, default=str)


async def _from_outside(
    connection: Connection | None, shells: dict[str, tuple[Shell, list[str]]], only_node: str
) -> dict[str, str]:
    """A part that does not answer leaves a note in its place."""
    files: dict[str, str] = {}

    async def add(folder: str, work: Any) -> None:
        try:
            found = await asyncio.wait_for(work, MAX_SECONDS)
        except TimeoutError:
            found = {"not-read.txt": f"It did not answer within {MAX_SECONDS} s."}
        except Outcome as outcome:
            found = {"not-read.txt": outcome.message}
        files.update({f"{folder}/{name}": text for name, text in found.items()})

    parts = [add(f"hosts/{name}", _from_host(*host)) for name, host in shells.items()]
    await asyncio.gather(*parts, *([add("kubernetes", _from_api(connection, only_node))] if connection else []))
    return files


async def _from_host(shell: Shell, units: list[str]) -> dict[str, str]:
    marker = secrets.token_hex(16)
    with shell:
        output = await shell.read(f"marker={marker} units={shlex.quote(' '.join(units))}\n{COLLECT}", MAX_HOST_BYTES)
    parts = (part.partition("\n") for part in output.split(f"\n{marker} ")[1:100])
    # The host chooses these names, and they must not lead out of its folder.
    return {name: text for name, _, text in parts if re.fullmatch(r"(\w+/)?\w[-\w.]*", name, re.A)}


async def _from_api(connection: Connection, only_node: str) -> dict[str, str]:
    async def listed(kind: Any, fields: Any) -> list[Any]:
        found = []
        async for item in api.list(kind, namespace=ALL_NS, fields=fields, chunk_size=500):
            found.append(item)
            if len(found) == MAX_OBJECTS:
                break
        return found

    try:
        async with Api(connection) as api:
            readiness = (await api.http.get("readyz", params={"verbose": "true"})).text
            pods = await listed(core_v1.Pod, {"spec.nodeName": only_node} if only_node else None)
            events = await listed(core_v1.Event, {"type": "Warning"})
    except ERRORS as error:
        return {"not-read.txt": explain(error, connection)[1]}
    return {
        "readyz.txt": readiness,
        "pods.txt": "".join(map(_pod_line, pods)),
        "warnings.log": "".join(map(_event_line, events)),
    }


def _pod_line(pod: Any) -> str:
    restarts = sum(container.restartCount for container in pod.status.containerStatuses or ())
    fault = "" if pod.status.phase == "Succeeded" else pod_fault(pod)
    place = f"{pod.metadata.namespace}/{pod.metadata.name} on {pod.spec.nodeName or 'no node'}"
    return f"{place}: {pod.status.phase}, {restarts} restarts. {fault}\n"


def _event_line(event: Any) -> str:
    subject = event.involvedObject
    moment = event.lastTimestamp or event.metadata.creationTimestamp
    return f"{moment} {subject.kind} {subject.namespace or ''}/{subject.name} {event.reason}: {event.message}\n"
