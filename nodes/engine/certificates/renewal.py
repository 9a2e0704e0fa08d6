"""Keeps the table current, and replaces certificates. It needs only SSH, so it works after they have expired."""

import asyncio
import time
from datetime import timedelta

from asgiref.sync import sync_to_async
from django.utils import timezone

from clusters.models import Cluster
from console.core.models import Event, User
from console.core.outcomes import Wait
from console.core.resource import status, writes
from nodes.engine.components.balancer import HAPROXY
from nodes.engine.components.base import digest_of
from nodes.engine.install.build import Build, Job
from nodes.engine.topology.keys import ClusterKeys, console_certificate
from nodes.engine.upgrade.actions import require_built
from nodes.models import Node

from . import reading, table

READ_EVERY, REST = timedelta(hours=12), timedelta(hours=1)
#: A unit that still serves the old certificate by then is restarted.
RELOAD_SECONDS = 10


def ask(actor: User, cluster: Cluster, *, rotate: bool) -> Cluster:
    """To read them again, or to replace them all."""
    with writes.editing(actor, cluster) as current:
        require_built(current)
        with status.editing(current.nodes.filter(imported=False, deleted_at=None)) as nodes:
            for node in nodes:
                node.certificates_of = ""
                node.rotation_asked_at = timezone.now() if rotate else node.rotation_asked_at
        if rotate:
            status.write(current, provider_secrets=_with_new_console_certificate(current))
            Event.record(current, "RotationAsked", "Asked to rotate the certificates", actor=actor)
        writes.resume(current)
    return current


def renew_own(build: Build) -> None:
    """Before the console's certificate is used. No host needs to know."""
    keys = ClusterKeys.model_validate_json(build.cluster.provider_secrets)
    if table.of_console(keys)[0].state != "Valid":
        build.run.write(provider_secrets=_with_new_console_certificate(build.cluster))


def tend(build: Build) -> float:
    """Returns when to look again. Raises Wait if units have to be restarted."""
    jobs = [job for job in build.jobs if job.is_done and not (job.failure or job.node.deleted_at)]
    if unread := [job for job in jobs if _is_unread(job.node)]:
        build.call(lambda: build.on_each(unread, lambda job: _read(build, job)))
    _report(build)
    renews = build.cluster.rke.renew_certificates is not False
    due = [job for job in jobs if job.node.rotation_asked_at or (renews and _needs_renewal(job.node))]
    if due:
        build.call(lambda: build.on_each(due, lambda job: _replace(build, job)))
        _report(build)
    if not all(job.is_done for job in due):
        raise Wait("InProgress", "Restarting the units that have not taken their new certificates.", 0)
    oldest = min(
        (job.node.certificates_read_at for job in jobs if job.node.certificates_read_at), default=timezone.now()
    )
    return max(60, (oldest + READ_EVERY - timezone.now()).total_seconds())


def _with_new_console_certificate(cluster: Cluster) -> str:
    keys = ClusterKeys.model_validate_json(cluster.provider_secrets)
    return keys.model_copy(update={"console": console_certificate(keys.authorities["kubernetes"])}).model_dump_json()


def _needs_renewal(node: Node) -> bool:
    """Not again at once, where something else puts an old certificate back."""
    has_rested = not node.rotated_at or timezone.now() - node.rotated_at > REST
    return has_rested and any(each.state != "Valid" for each in table.of_node(node))


def _issued_by(node: Node) -> str:
    """Changes when a unit that has certificates is installed again."""
    units = (*reading.PORTS, "kube-proxy", *[HAPROXY] * node.load_balancer)
    return digest_of([node.applied.get(unit) for unit in units], node.cluster.restores_ended)


def _is_unread(node: Node) -> bool:
    is_old = not node.certificates_read_at or timezone.now() - node.certificates_read_at >= READ_EVERY
    return is_old or node.certificates_of != _issued_by(node)


def _report(build: Build) -> None:
    found = table.condition(table.whole(build.cluster, build.nodes))
    if not found.status and build.cluster.condition(table.VALID).status is None:  # a later turn has its event already
        Event.record(build.cluster, found.reason, found.message, warning=True)
    build.run.write(found)


async def _read(build: Build, job: Job) -> None:
    found = await reading.read(job)
    await sync_to_async(build.run.write)(
        on=job.node,
        certificates=[each.model_dump(mode="json", exclude={"node"}) for each in found],
        certificates_read_at=timezone.now(),
        certificates_of=_issued_by(job.node),
    )


async def _replace(build: Build, job: Job) -> None:
    assert job.plan
    node, deadline = job.node, time.monotonic() + RELOAD_SECONDS
    # A client reads its file again only every few minutes, which is too slow once the old one is useless.
    restarting = {each.unit for each in table.of_node(node) if each.state == "Expired"}
    await job.installer.reissue(list(job.plan.components.values()), build.layout.keys)
    while (stale := {each.unit for each in await reading.read(job) if each.is_stale}) and time.monotonic() < deadline:
        await asyncio.sleep(1)
    restarting |= stale
    await sync_to_async(build.run.write)(on=node, applied=node.applied | dict.fromkeys(restarting, ""))
    job.plan.pending.update({unit: job.plan.components[unit].digest for unit in restarting})
    await _read(build, job)
    await build.log("Replaced its certificates", job)
    await sync_to_async(_settle)(build, node)


def _settle(build: Build, node: Node) -> None:
    with writes.editing(None, node) as current:
        newer = current.rotation_asked_at if current.rotation_asked_at != node.rotation_asked_at else None
        build.run.write(on=node, rotation_asked_at=newer, rotated_at=timezone.now())
