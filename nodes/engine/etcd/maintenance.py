"""Defragments the members of a built cluster's etcd, and brings back one that has reached its quota."""

import json
from dataclasses import asdict

from asgiref.sync import sync_to_async

from clusters.models import Cluster
from clusters.values.rke import RKEConfig
from console.core.models import Event
from console.core.outcomes import Retry
from console.core.resource.queue import wake
from nodes.engine.components import user_flags
from nodes.engine.install.build import Build
from nodes.models import EtcdCluster
from nodes.values import configurations
from nodes.values.etcd.members import DEFAULT_QUOTA_BYTES, Member

from .control import Etcd

DEFRAGMENT_SECONDS = 300
#: Above this share of the quota, the next writes would only raise the alarm again.
ROOM_TO_DISARM = 0.95


def quota_of(cluster: Cluster) -> int:
    """Return the smallest quota that a member runs with."""
    quotas = []
    for config in configurations.in_use(cluster.setups, "etcd"):
        service = RKEConfig.model_validate(config.config).services.etcd
        variables = dict(entry.split("=", 1) for entry in service.extra_env or ())
        given = user_flags.of(service).get("quota-backend-bytes") or variables.get("ETCD_QUOTA_BACKEND_BYTES", "")
        quotas.append(int(given) if given.isdecimal() and int(given) else DEFAULT_QUOTA_BYTES)
    return min(quotas, default=DEFAULT_QUOTA_BYTES)


def needs_defragmenting(build: Build) -> bool:
    record = EtcdCluster.objects.filter(cluster=build.cluster).first()
    return bool(record and record.needs_defragmenting)


def is_full(build: Build) -> bool:
    record = EtcdCluster.objects.filter(cluster=build.cluster).first()
    return bool(record and record.is_full and not (record.last_members.down or build.cluster.restore))


def defragment(build: Build) -> None:
    """This runs in the cluster's reconcile, so that no other member is restarted or removed meanwhile."""
    record, etcd = EtcdCluster.objects.for_display().get(cluster=build.cluster), Etcd(build.nodes, build.etcd_release)

    async def defragment_wasteful() -> None:
        wasteful = [member for member in (await etcd.read_members()).voters if member.needs_defragmenting]
        await _defragment(etcd, record, wasteful)
        await _store_members(build, etcd, record)

    build.run.call(lambda: etcd.close_after(defragment_wasteful()))
    wake(record)


def recover_space(build: Build) -> None:
    """Compact, defragment, disarm. The API server compacts by writing a key, which the alarm refuses."""
    record, etcd = EtcdCluster.objects.for_display().get(cluster=build.cluster), Etcd(build.nodes, build.etcd_release)
    quota, shrunk_before = quota_of(build.cluster), record.shrunk_revision

    async def recover() -> bool:
        await _shrink(build, etcd, record)
        await _store_members(build, etcd, record)
        if record.size > quota * ROOM_TO_DISARM or not record.is_full:
            return False
        await etcd.ctl.run("alarm", "disarm")
        await _store_members(build, etcd, record)
        return True

    try:
        has_recovered = build.run.call(lambda: etcd.close_after(recover()))
    except Retry as retry:  # the later phases may bring a larger quota
        return build.run.log(f"No space could be freed in etcd. {retry.message}", error=True)
    if has_recovered:
        message = f"It had reached its quota, and takes writes again. It now uses {record.size >> 20} MiB"
        Event.record(record, "SpaceRecovered", message, warning=True)
        wake(record)
    elif record.is_full and record.shrunk_revision != shrunk_before:
        build.run.log(f"etcd's objects take {record.size >> 20} of {quota >> 20} MiB, so its alarm stays", error=True)


async def _shrink(build: Build, etcd: Etcd, record: EtcdCluster) -> None:
    """Compact and defragment, once for each revision.

    The size in use cannot tell whether that is worth it: freed pages count as used until the next write, which a full
    etcd refuses. It is done on any version, since refusing all writes is worse than the risk of corruption.
    """
    members = await etcd.read_members()
    [status] = json.loads(await etcd.ctl.run("endpoint", "status", "-w", "json"))
    revision = status["Status"]["header"]["revision"]
    if revision == record.shrunk_revision:
        return
    try:
        await etcd.ctl.run("compact", str(revision), "--physical", seconds=DEFRAGMENT_SECONDS)
    except Retry as retry:
        if "has been compacted" not in retry.message:
            raise
    if await _defragment(etcd, record, members.voters):
        await build.write(on=record, shrunk_revision=revision)


async def _defragment(etcd: Etcd, record: EtcdCluster, members: list[Member]) -> bool:
    """Return False if it stopped because a member is down."""
    for member in sorted(members, key=lambda member: member.is_leader):
        if (await etcd.read_members()).down:
            return False
        await etcd.ctl.run("defrag", at=member.address, seconds=DEFRAGMENT_SECONDS)
        after = (await etcd.read_members()).at(member.address)
        size = f", to {after.size >> 20} MiB" if after and after.size else ""
        await sync_to_async(Event.record)(record, "Defragmented", f"Defragmented {member}{size}")
    return True


async def _store_members(build: Build, etcd: Etcd, record: EtcdCluster) -> None:
    await build.write(on=record, members=[asdict(member) for member in (await etcd.read_members()).all])
