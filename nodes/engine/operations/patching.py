"""Patches or reboots hosts, one at a time: drain, update, reboot, check."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property

from django.template.defaultfilters import pluralize
from lightkube.resources import core_v1

from clusters.kube.client import Api, call_api
from console.core.outcomes import Failed, Outcome, Retry
from console.core.resource.queue import wake
from nodes.drain import dry_run
from nodes.engine.etcd.control import Etcd
from nodes.engine.health import examination
from nodes.engine.upgrade import draining, health
from nodes.engine.upgrade.preview import drain_options
from nodes.models import HostHealth, Node
from nodes.models.membership import stops_api
from nodes.models.operations import DRAINING
from nodes.ssh.shell import Shell
from nodes.values.etcd.members import Members
from nodes.values.health import diagnosis
from nodes.values.observations import ObservedNode
from nodes.values.operations import PATCH, Plan, Step

from . import packages
from .base import NothingToDo, Procedure, Stage, T, Unsafe, in_progress

READ_BOOT = "cat /proc/sys/kernel/random/boot_id"
# After a moment, so that this call still gets its answer.
REBOOT = "systemd-run --quiet --collect sh -c 'sleep 1; systemctl reboot'"
UPDATING, REBOOTING = "Updating", "Rebooting"


class Patching(Procedure):
    @cached_property
    def node(self) -> Node:
        assert self.plan.current
        for node in self.build.nodes:
            if node.name == self.plan.current.node and not node.deleted_at:
                return node
        raise NothingToDo("The node is gone.")

    @cached_property
    def shell(self) -> Shell:
        return Shell(self.node.hop)

    def make_plan(self) -> Plan:
        """Members go first, as in an upgrade: pods that are drained later then meet a control plane that is settled."""
        wanted, members = self.operation.node_names, self.build.serving_nodes
        nodes = [node for node in self.build.nodes if not node.deleted_at and (node.name in wanted or not wanted)]
        nodes.sort(key=lambda node: not node.is_core)
        title = "Drain, update, reboot and check" if self.operation.action == PATCH else "Drain, reboot and check"
        steps = [Step(title=title, node=node.name, interrupts_api=bool(stops_api([node], members))) for node in nodes]
        plan, connection = Plan(steps=steps), self.build.connection
        drains = [{node.name: drain_options(self.cluster, node)} for node in nodes if node.kubelet_is_ready]
        try:
            blockers = call_api(self.run, connection, lambda api: dry_run.find_blockers(api, drains))
            plan.blockers = [blocker.stored() for blocker in blockers]
        except Retry as retry:
            plan.unrehearsed = retry.message
        return plan

    def stages(self, step: Step) -> Sequence[Stage]:
        is_patch = self.operation.action == PATCH
        return [
            *([Stage("Looking for updates", self._look_for_updates, timedelta(minutes=15))] if is_patch else []),
            Stage(DRAINING, self._drain, timedelta(minutes=10)),
            *([Stage(UPDATING, self._update, timedelta(minutes=60))] if is_patch else []),
            Stage(REBOOTING, self._reboot, timedelta(minutes=20)),
            Stage("Checking", self._check, timedelta(minutes=5)),
        ]

    def after_failure(self, step: Step) -> None:
        """A node that was changed stays cordoned. It is drained again, since someone may have uncordoned it."""
        if self.progress.stage == DRAINING:
            with suppress(Outcome):
                self.uncordon(step.node)
        elif self.progress.stage in (UPDATING, REBOOTING):
            self.progress.stage, self.progress.boot_id = DRAINING, ""

    def uncordon(self, name: str) -> None:
        if self.progress.has_cordoned:
            call_api(self.run, self.build.connection, lambda api: draining.cordon(api, [name], False))
            self.progress.has_cordoned = False

    def _look_for_updates(self) -> None:
        self._require_power()
        if not self._has_run("refresh", packages.REFRESH, f"{self.node} cannot fetch its package lists."):
            self.wait(f"Looking for updates on {self.node}.")
        system = self._on_host(examination.read_system)
        HostHealth(node=self.node).store(system=system.model_dump(mode="json"))
        if system.update_count is None:
            raise Failed("UpdateFailed", f"The package manager of {self.node} cannot list its updates. Check it there.")
        if not (system.update_count or system.needs_reboot):
            raise NothingToDo("It has no update, and needs no reboot.")
        assert self.plan.current
        self.plan.current.note = f"{system.update_count} update{pluralize(system.update_count)}"

    def _drain(self) -> None:
        name = self.node.name
        self._require_power()
        self._require_spare_capacity()
        # The pods of a node that is not ready never terminate, and a reboot may be what cures the API server.
        if not (self.node.kubelet_is_ready and self.cluster.condition("Ready").status):
            if self.node.kubelet_is_ready and not self.node.serves:
                raise Unsafe(f"{name} cannot be drained while the cluster's API is unavailable.")
            return self.run.log("Not drained, since it or its cluster is not ready", source=name)
        if call_api(self.run, self.build.connection, lambda api: draining.uncordoned_nodes(api, [name])):
            self.progress.has_cordoned = True
            self.save()
        options = {name: drain_options(self.cluster, self.node)}

        async def cordon_and_drain(api: Api) -> None:
            await draining.cordon(api, [name], True)
            await draining.drain(api, options)

        self.run.write(in_progress(f"Draining {name}."))
        call_api(self.run, self.build.connection, cordon_and_drain)

    def _update(self) -> None:
        if not self._has_run("upgrade", packages.UPGRADE, f"The update of {self.node} failed, and it stays cordoned."):
            self.wait(f"Installing updates on {self.node}.")

    def _reboot(self) -> None:
        try:
            boot_id = self._on_host(lambda shell: shell.run(READ_BOOT)).strip()
        except Retry as retry:
            self._start_if_stopped()
            self.wait(f"Waiting for {self.node} to come back. {retry.message}")
        if self.progress.boot_id in ("", boot_id):
            if not self.progress.boot_id:
                self._require_spare_capacity()  # again, since an update can take long
                self.progress.boot_id = boot_id
                self.save()
                self.run.log("Rebooting", source=self.node.name)
            with suppress(Outcome):  # a host that is shutting down refuses it
                self._on_host(lambda shell: shell.run(REBOOT))
            self.wait(f"Rebooting {self.node}.")

    def _check(self) -> None:
        record = HostHealth.of(self.node)
        if record:
            facts = self._on_host(lambda shell: examination.examine(shell, record.whole_manifest))
            for finding in diagnosis.failed_units(facts):
                self.wait(f"Checking {self.node}: {finding.cause} {finding.evidence}")
        if self.node.serves and self.node.etcd:
            member = self._members().at(self.node.internal_address)
            if not (member and member.is_healthy):
                self.wait(f"Waiting for etcd on {self.node} to rejoin.")
        if self.node.serves and self.node.control_plane and self.node.name not in self._serving_api():
            self.wait(f"Waiting for the API server on {self.node}.")
        live = call_api(self.run, self.build.connection, lambda api: api.find(core_v1.Node, self.node.name))
        info = live and live.status and live.status.nodeInfo
        if not (info and info.bootID != self.progress.boot_id and ObservedNode.of(live).reports("Ready")):
            self.wait(f"Waiting for {self.node} to report that it is ready.")
        self.uncordon(self.node.name)

    def _require_power(self) -> None:
        if self.node.power != "on" and not self.progress.has_cordoned:
            raise NothingToDo("The machine has no power.")

    def _require_spare_capacity(self) -> None:
        """A node that is down already takes nothing away, and its reboot may be the cure."""
        node, remedy = self.node, "Bring that back, or delete its node."
        if node.serves and node.etcd:
            with suppress(Retry):  # if no member answers, there is no quorum to lose
                members = self._members()
                if (member := members.at(node.internal_address)) and not members.may_restart(member):
                    raise Unsafe(f"etcd is down on {', '.join(map(str, members.down))}. {remedy}")
        others = [other for other in self.build.nodes if other != node and not other.deleted_at]
        peers = [other.name for other in others if other.serves and other.control_plane]
        if node.serves and node.control_plane and peers and self._serving_api() == [node.name]:
            raise Unsafe(f"The API server is not ready on {', '.join(peers)}. {remedy}")
        balancers = [other for other in others if other.virtual_address]
        if node.virtual_address and balancers and all(other.balancer.state == "Down" for other in balancers):
            raise Unsafe(f"The load balancer is down on {', '.join(map(str, balancers))}. {remedy}")
        workers = [other for other in others if other.worker and other.has_been_ready]
        unready = [other.name for other in workers if not other.kubelet_is_ready]
        limit = self.cluster.rke.strategy.batch_size(len(workers) + 1)
        if node.worker and node.kubelet_is_ready and len(unready) >= limit:
            raise Unsafe(f"maxUnavailable is used up by {', '.join(unready[:10])}, which is not ready.")

    def _start_if_stopped(self) -> None:
        node = self.node
        if self.progress.boot_id and node.has_power_switch and node.driver.stops_on_reboot and not node.power_request:
            driver, machine = node.driver, node.machine
            if self.run.call(lambda: driver.power(machine)) == "off":
                self.run.call(lambda: driver.set_power(machine, True))
                wake(node)  # it may have seen the power go

    def _members(self) -> Members:
        etcd = Etcd(self.build.nodes, self.build.etcd_release)
        return self.call(lambda: etcd.close_after(etcd.read_members()))

    def _serving_api(self) -> list[str]:
        async def ready() -> list[str]:
            hosts = self.build.layout.control_planes
            return [host.name for host in hosts if await health.api_is_ready(self.build, host)]

        return self.call(ready)

    def _has_run(self, name: str, script: str, headline: str) -> bool:
        assert self.progress.since
        job = f"{name}-{self.operation.uid.hex[:8]}-{self.progress.since.timestamp():.0f}"
        return self._on_host(lambda shell: packages.has_run(shell, job, script, headline))

    def _on_host(self, work: Callable[[Shell], Awaitable[T]]) -> T:
        shell = self.shell

        async def closing() -> T:
            with shell:
                return await work(shell)

        try:
            return self.call(closing)
        except Failed as failure:
            if self.progress.boot_id:  # a host that is going down or coming up refuses logins and commands
                raise Retry(failure.reason, failure.message) from None
            raise
