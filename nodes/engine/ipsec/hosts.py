"""Installs, updates and removes the IPsec units on a cluster's hosts."""

from dataclasses import dataclass, field

from asgiref.sync import sync_to_async
from django.conf import settings

from clusters.edge.mesh import links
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
        keys = ClusterKeys.model_validate_json(self.cluster.provider_secrets)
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
        wanted = components.for_assignment(duty, self.trust, state.certificate)
        return {unit: component.digest for unit, component in wanted.items()}
