"""Reads the hosts' certificates and replaces them. It needs only SSH, so it also works after they have expired."""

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
from nodes.engine.install.build import Build, HostJob
from nodes.engine.topology.keys import ClusterKeys, console_certificate
from nodes.engine.upgrade.actions import require_built
from nodes.models import Node

from . import reading, table

READ_INTERVAL = timedelta(hours=12)
#: Prevents a renewal loop when something else keeps putting an old certificate back.
MIN_RENEWAL_INTERVAL = timedelta(hours=1)
#: A unit that still serves the old certificate after this long is restarted.
RELOAD_SECONDS = 10


def request_refresh(actor: User, cluster: Cluster, *, rotate: bool) -> Cluster:
    """Request that the cluster's certificates be read again or, with `rotate`, that all of them be replaced."""
    with writes.editing(actor, cluster) as current:
        require_built(current)
        with status.editing(current.nodes.filter(imported=False, deleted_at=None)) as nodes:
            for node in nodes:
                node.certificates_of = ""
                if rotate:
                    node.rotation_asked_at = timezone.now()
        if rotate:
            status.write(current, provider_secrets=_with_new_console_certificate(current))
            Event.record(current, "RotationAsked", "Asked to rotate the certificates", actor=actor)
        writes.resume(current)
    return current


def console_is_due(build: Build) -> bool:
    keys = ClusterKeys.of(build.cluster)
    return table.of_console(keys)[0].state != "Valid"


def renew_console_certificate(build: Build) -> None:
    """Renew the console's client certificate before any phase uses it. The hosts need no change for this."""
    with writes.editing(None, build.cluster) as current:  # a rotation may have changed the keys meanwhile
        build.run.write(provider_secrets=_with_new_console_certificate(current))


def reconcile_certificates(build: Build) -> float:
    """Return the delay until the next reading. Raises Wait if units have to be restarted."""
    jobs = [job for job in build.jobs if job.is_done and not (job.failure or job.node.deleted_at)]
    if unread := [job for job in jobs if _needs_reading(job.node)]:
        build.call(lambda: build.for_each_host(unread, lambda job: _read(build, job)))
    _report(build)
    auto_renews = build.cluster.rke.renew_certificates is not False
    due = [job for job in jobs if job.node.rotation_asked_at or (auto_renews and _needs_renewal(job.node))]
    if due:
        build.call(lambda: build.for_each_host(due, lambda job: _replace(build, job)))
        _report(build)
    if not all(job.is_done for job in due):
        raise Wait("InProgress", "Restarting the units that have not taken their new certificates.", 0)
    oldest = min(filter(None, (job.node.certificates_read_at for job in jobs)), default=timezone.now())
    return max(60, (oldest + READ_INTERVAL - timezone.now()).total_seconds())


def _with_new_console_certificate(cluster: Cluster) -> str:
    keys = ClusterKeys.of(cluster)
    return keys.model_copy(update={"console": console_certificate(keys.authorities["kubernetes"])}).model_dump_json()


def _needs_renewal(node: Node) -> bool:
    if node.rotated_at and timezone.now() - node.rotated_at <= MIN_RENEWAL_INTERVAL:
        return False
    return any(certificate.state != "Valid" for certificate in table.of_node(node))


def _install_digest(node: Node) -> str:
    """Return a digest that changes whenever a unit that has certificates is reinstalled."""
    units = [*reading.PORTS, "kube-proxy"]
    if node.load_balancer:
        units.append(HAPROXY)
    return digest_of([node.applied.get(unit) for unit in units], node.cluster.restores_ended)


def _needs_reading(node: Node) -> bool:
    is_old = not node.certificates_read_at or timezone.now() - node.certificates_read_at >= READ_INTERVAL
    return is_old or node.certificates_of != _install_digest(node)


def _report(build: Build) -> None:
    valid = table.condition(table.of_cluster(build.cluster, build.nodes))
    # A change from True to False records an event by itself. A first report of False does not.
    if not valid.status and build.cluster.condition(table.VALID).status is None:
        Event.record(build.cluster, valid.reason, valid.message, warning=True)
    build.run.write(valid)


async def _read(build: Build, job: HostJob) -> None:
    rows = [certificate.model_dump(mode="json", exclude={"node"}) for certificate in await reading.read(job)]
    digest = _install_digest(job.node)
    await build.write(on=job.node, certificates=rows, certificates_read_at=timezone.now(), certificates_of=digest)


async def _replace(build: Build, job: HostJob) -> None:
    assert job.plan
    node, deadline = job.node, time.monotonic() + RELOAD_SECONDS
    # Clients reread their certificate only every few minutes, which is too slow once the old one has expired.
    restarting = {info.unit for info in table.of_node(node) if info.state == "Expired"}
    await job.installer.reissue(list(job.plan.components.values()), build.layout.keys)
    while (stale := {info.unit for info in await reading.read(job) if info.is_stale}) and time.monotonic() < deadline:
        await asyncio.sleep(1)
    restarting |= stale
    await build.write(on=node, applied=node.applied | dict.fromkeys(restarting, ""))
    job.plan.pending.update({unit: job.plan.components[unit].digest for unit in restarting})
    await _read(build, job)
    await build.log("Replaced its certificates", job)
    await sync_to_async(_finish_rotation)(build, node)


def _finish_rotation(build: Build, node: Node) -> None:
    with writes.editing(None, node) as current:
        newer = current.rotation_asked_at if current.rotation_asked_at != node.rotation_asked_at else None
        build.run.write(on=node, rotation_asked_at=newer, rotated_at=timezone.now())
