"""Installs, updates and removes the IPsec units on a cluster's hosts."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from asgiref.sync import sync_to_async
from django.conf import settings
from django.utils import timezone

from clusters.edge.mesh import links
from clusters.edge.models import EdgeCluster
from console.core.outcomes import Failed
from console.core.reconcile.run import Run
from nodes.engine.components.base import Component
from nodes.engine.health import examination, manifests, restoring
from nodes.engine.install.installer import Installer
from nodes.engine.topology.keys import ClusterKeys
from nodes.hostprep import packages
from nodes.models import HostHealth, Node
from nodes.ssh.shell import Shell
from nodes.values.health import drift

from . import components
from .components import DAEMON, KEEPER, Trust
from .plan import Assignment

FOREIGN_DAEMONS = "strongswan strongswan-starter ipsec"


@dataclass
class HostState:
    """What is installed on a host. It is stored before the first change, and removed after the last is undone."""

    digests: dict[str, str] = field(default_factory=dict)
    certificate: str = ""
    #: The endpoint that this host is the gateway of.
    gateway_of: str = ""


class Hosts:
    def __init__(self, edge_cluster: EdgeCluster, trust: Trust, run: Run) -> None:
        assert edge_cluster.cluster
        self.edge_cluster, self.cluster, self.trust, self.run = edge_cluster, edge_cluster.cluster, trust, run
        self.states = {uid: HostState(**state) for uid, state in edge_cluster.installed.items()}
        for state in self.states.values():
            if state.certificate and not links.is_current(edge_cluster, state.certificate):
                state.certificate = ""
        rows = HostHealth.objects.filter(node__cluster=self.cluster).only("link_manifest", "has_link_drift")
        self.health = {str(health.pk): health for health in rows}

    @property
    def gateways(self) -> list[str]:
        """Not one that was replaced while it was off. It still has its units, but its certificate is revoked."""
        served = {state.gateway_of for state in self.states.values() if state.certificate}
        return [
            uid
            for uid, state in self.states.items()
            if state.gateway_of and (state.certificate or state.gateway_of not in served)
        ]

    def has_drift(self, uid: str) -> bool:
        return uid in self.states and uid in self.health and self.health[uid].has_link_drift

    async def repair(self, node: Node, shell: Shell, duty: Assignment) -> None:
        """Put back the files and units that something else has undone."""
        health, wanted = self.health[str(node.pk)], self._components(duty, self.states[str(node.pk)])
        await sync_to_async(health.store)(has_link_drift=False, repair_tried_at=timezone.now())
        manifest = manifests.of_components(wanted, settings.MOORAGE.cache)
        facts = await examination.examine(shell, manifest)
        if not facts.is_paused and (
            drifts := [each for each in drift.find(manifest, facts) if not each.needs_approval]
        ):
            keys = ClusterKeys.of(self.cluster)
            await restoring.put_back(Installer(shell, settings.MOORAGE.cache), wanted, keys, drifts)
            await sync_to_async(restoring.record)(node, health, self.run, drifts)

    def record_manifests(self, duties: Mapping[str, Assignment]) -> None:
        for uid, health in self.health.items():
            duty = duties.get(uid)
            installed = self._components(duty, self.states[uid]) if duty and not self.is_outdated(uid, duty) else []
            manifest = manifests.of_components(installed, settings.MOORAGE.cache).model_dump() if installed else {}
            if manifest != health.link_manifest:
                health.store(link_manifest=manifest)

    def is_outdated(self, uid: str, duty: Assignment | None) -> bool:
        if not (duty and (state := self.states.get(uid))):
            return bool(duty) or uid in self.states
        return state.digests != self._digests(duty, state)

    async def update(self, node: Node, shell: Shell, duty: Assignment | None) -> None:
        uid = str(node.pk)
        gateway_of = duty.own.name if duty and duty.is_gateway else ""
        # A host with no state may still have the tunnels of a console that managed it before.
        if not (duty and uid in self.states and self.states[uid].gateway_of in ("", gateway_of)):
            await shell.run(components.script("remove.sh"))
            self.states.pop(uid, None)
        if duty:
            self.states.setdefault(uid, HostState()).gateway_of = gateway_of
        await sync_to_async(self.save)()
        if duty:
            await self._install(node, shell, duty, self.states[uid])
            await sync_to_async(self.save)()

    def save(self) -> None:
        self.run.write(installed={uid: vars(state).copy() for uid, state in list(self.states.items())})

    async def _install(self, node: Node, shell: Shell, duty: Assignment, state: HostState) -> None:
        certificate, key = state.certificate, ""
        if duty.is_gateway and DAEMON not in state.digests:
            await self._install_strongswan(node, shell)
        if duty.is_gateway and not certificate:
            certificate, key = await sync_to_async(links.issue)(self.edge_cluster, duty.own.name)
        wanted = components.for_assignment(duty, self.trust, certificate)
        stale = [unit for unit, component in wanted.items() if state.digests.get(unit) != component.digest]
        if key:
            wanted[KEEPER] = components.with_key(wanted[KEEPER], key)
        keys = ClusterKeys.of(self.cluster)
        await Installer(shell, settings.MOORAGE.cache).install([wanted[unit] for unit in stale], keys)
        state.certificate = certificate
        state.digests = self._digests(duty, state)

    async def _install_strongswan(self, node: Node, shell: Shell) -> None:
        async def log(text: str) -> None:
            await sync_to_async(self.run.log)(text, source=node.name)

        if "active" in (await shell.run(f"systemctl is-active {FOREIGN_DAEMONS} || true")).split():
            raise Failed("HostUnfit", "It runs an IPsec daemon of its own. Stop that, or mark another node.")
        await packages.require(shell, components.PACKAGES, components.PROGRAMS, log, services=["strongswan.service"])

    def _digests(self, duty: Assignment, state: HostState) -> dict[str, str]:
        return {component.unit: component.digest for component in self._components(duty, state)}

    def _components(self, duty: Assignment, state: HostState) -> list[Component]:
        return list(components.for_assignment(duty, self.trust, state.certificate).values())
