"""Brings one host's units in line with its duty."""

from dataclasses import dataclass, field

from asgiref.sync import sync_to_async
from django.conf import settings

from clusters.edge import links
from clusters.edge.models import EdgeCluster
from console.core.outcomes import Failed
from console.core.reconcile.run import Run
from nodes.engine.install.installer import Installer
from nodes.engine.topology.keys import ClusterKeys
from nodes.hostprep import packages
from nodes.models import Node
from nodes.ssh.shell import Shell

from . import components
from .components import DAEMON, KEEPER, Trust
from .plan import Duty

OWNERS_DAEMONS = "strongswan strongswan-starter ipsec"


@dataclass
class Note:
    """What a host has been given. It exists from before the first change until after the last is undone."""

    digests: dict[str, str] = field(default_factory=dict)
    certificate: str = ""
    #: The endpoint whose tunnels it ends.
    gateway_of: str = ""


class Hosts:
    def __init__(self, edge_cluster: EdgeCluster, trust: Trust, run: Run) -> None:
        assert edge_cluster.cluster
        self.edge_cluster, self.cluster, self.trust, self.run = edge_cluster, edge_cluster.cluster, trust, run
        self.notes = {uid: Note(**note) for uid, note in edge_cluster.installed.items()}
        for note in self.notes.values():
            if note.certificate and not links.is_current(edge_cluster, note.certificate):
                note.certificate = ""

    def is_behind(self, uid: str, duty: Duty | None) -> bool:
        if not (duty and (note := self.notes.get(uid))):
            return bool(duty) or uid in self.notes
        return note.digests != self._digests(duty, note)

    async def update(self, node: Node, shell: Shell, duty: Duty | None) -> None:
        uid, gateway_of = str(node.pk), duty.own.name if duty and duty.is_gateway else ""
        # One with no note may have the links of a console that managed it before.
        if not (duty and uid in self.notes and self.notes[uid].gateway_of in ("", gateway_of)):
            await shell.run(components.script("remove.sh"))
            self.notes.pop(uid, None)
        if duty:
            self.notes.setdefault(uid, Note()).gateway_of = gateway_of
        await self._save()
        if duty:
            await self._install(node, shell, duty, self.notes[uid])
            await self._save()

    def save(self) -> None:
        self.run.write(installed={uid: vars(note).copy() for uid, note in list(self.notes.items())})

    async def _save(self) -> None:
        await sync_to_async(self.save)()

    async def _install(self, node: Node, shell: Shell, duty: Duty, note: Note) -> None:
        certificate, key = note.certificate, ""
        if duty.is_gateway and DAEMON not in note.digests:
            await self._provide_strongswan(node, shell)
        if duty.is_gateway and not certificate:
            certificate, key = await sync_to_async(links.issue)(self.edge_cluster, duty.own.name)
        wanted = components.for_duty(duty, self.trust, certificate)
        stale = [unit for unit, component in wanted.items() if note.digests.get(unit) != component.digest]
        chosen = [components.with_key(wanted[unit], key) if key and unit == KEEPER else wanted[unit] for unit in stale]
        keys = ClusterKeys.model_validate_json(self.cluster.provider_secrets)
        await Installer(shell, settings.MOORAGE.cache).install(chosen, keys)
        note.certificate = certificate
        note.digests = self._digests(duty, note)

    async def _provide_strongswan(self, node: Node, shell: Shell) -> None:
        async def log(text: str) -> None:
            await sync_to_async(self.run.log)(text, source=node.name)

        if "active" in (await shell.run(f"systemctl is-active {OWNERS_DAEMONS} || true")).split():
            raise Failed("HostUnfit", "It runs an IPsec daemon of its own. Stop that, or mark another node.")
        await packages.require(shell, components.PACKAGES, components.PROGRAMS, log, services=["strongswan.service"])

    def _digests(self, duty: Duty, note: Note) -> dict[str, str]:
        return {unit: each.digest for unit, each in components.for_duty(duty, self.trust, note.certificate).items()}
