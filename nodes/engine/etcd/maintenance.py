"""Defragments the members of a built cluster's etcd."""

from dataclasses import asdict

from asgiref.sync import sync_to_async

from console.core.models import Event
from console.core.resource.queue import wake
from nodes.engine.install.build import Build
from nodes.models import EtcdCluster

from .control import Etcd

DEFRAGMENT_SECONDS = 300


def defragment(build: Build) -> None:
    """Part of the cluster's own run, so that no other member is restarted or removed meanwhile."""
    record = EtcdCluster.objects.for_display().filter(cluster=build.cluster).first()
    if not (record and record.needs_defragmenting):
        return
    etcd = Etcd(build.nodes, build.release)

    async def one_by_one() -> None:
        with etcd:
            for member in sorted((await etcd.survey()).voters, key=lambda member: member.is_leader):
                if member.needs_defragmenting and not (await etcd.survey()).down:
                    await etcd.ctl.run("defrag", at=member.address, seconds=DEFRAGMENT_SECONDS)
                    freed = f"Defragmented {member}, freeing {(member.size - member.size_in_use) >> 20} MiB"
                    await sync_to_async(Event.record)(record, "Defragmented", freed)
            # etcd raises it again at the next write if there is still no room.
            if record.alarms == ["NOSPACE"]:
                await etcd.ctl.run("alarm", "disarm")
            after = await etcd.survey()
        await sync_to_async(build.run.write)(on=record, members=[asdict(member) for member in after.all])

    build.run.call(one_by_one)
    wake(record)
