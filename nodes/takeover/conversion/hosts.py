"""Moves one host to Moorage's services, or back to its old ones."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from lightkube.core.generic_client import ALL_NS
from lightkube.resources import core_v1

from clusters.kube.client import ERRORS, Api
from nodes.engine.components import balancer, network, policy, resolvers, runtime, watchdog
from nodes.engine.components.base import Component
from nodes.engine.install import containerd, host_images
from nodes.engine.install.build import Build
from nodes.engine.install.installer import IMPORT_SECONDS
from nodes.engine.phases.hosts import CONTROLLERS
from nodes.engine.upgrade import draining
from nodes.engine.upgrade.health import SETTLING_SECONDS
from nodes.ssh.shell import Shell
from nodes.takeover.inspection.survey import API, ETCD, KUBELET, MEMBER_UNITS, PROXY
from nodes.takeover.record import Record
from nodes.values.observations import is_ready

from . import health, kube_proxy, scripts

#: What a node runs between containerd and its kubelet, and after kube-proxy.
BEFORE_KUBELET = (network.UNIT, resolvers.UNIT, policy.UNIT)
LAST = (balancer.HAPROXY, balancer.KEEPALIVED, watchdog.UNIT)
SCRIPT_SECONDS = 300


class HostConversion:
    def __init__(self, build: Build, record: Record, name: str, save: Callable[[], None]) -> None:
        self.build, self.record, self.host, self.save = build, record, record.host(name), sync_to_async(save)
        self.job = next(job for job in build.jobs if job.node.name == name)
        assert self.job.plan
        self.installer, self.shell = self.job.installer, self.job.installer.shell
        wanted = self.job.plan.components
        self.components = wanted if self.host.is_node else {ETCD: wanted[ETCD]}
        self.health = health.Health(build, self.host)
        self.unchecked_shell = Shell(self.job.node.unverified_hop)

    async def convert(self) -> None:
        host, handover = self.host, self.host.handover
        await self.installer.copy([binary for each in self.components.values() for binary in each.binaries])
        if host.is_node:
            program = runtime.program(self.build.node_layout(self.job), self.job.host)
            await containerd.validate_config(self.shell, self.job.host, program, self.components[runtime.UNIT])
        if not host.is_touched:
            await self._copy_images()
            await self.health.require_spare_capacity()
            host.ready_owners = await self.health.ready_owners()
            await self._drain()
            host.is_touched = True
            await self.save()
        await self.shell.run(f"touch {scripts.TOUCHED}")
        if self._pending(*MEMBER_UNITS):
            await self.health.require_spare_capacity()  # again, since a drain or a crash may have taken long
            await self.shell.run(handover.stop_members, seconds=SCRIPT_SECONDS)
            host.applied = {}  # that script also stops a unit of ours which has the old one's name
            await self._install_members()
        if self._pending(KUBELET) or not host.is_node:
            await self.shell.run(handover.stop_node, seconds=SCRIPT_SECONDS)
        if host.is_node:
            await self._install_node()
            await self.health.await_node(partial(self._wait_for, KUBELET))
            await self.health.await_pods()
        await self._require_steady()
        await self.uncordon()

    async def update(self, *, is_forced: bool) -> None:
        """Bring a converted member up to date, as the takeover is finished."""
        if not is_forced:
            await self.health.require_spare_capacity()
        await self._install_members()
        await self._require_steady()

    async def give_back(self, *, is_forced: bool = False) -> None:
        host = self.host
        if not is_forced:
            await self.health.require_spare_capacity()
            if KUBELET in host.applied:
                with suppress(*ERRORS):  # the rollback may be what brings the API back
                    await self._drain()
        host.applied = {}
        await self.save()
        with self.unchecked_shell as shell:
            await shell.run(scripts.run_rollback(host, "--services-only"), seconds=SCRIPT_SECONDS)
            is_marked = (await shell.run(f"[ ! -e {scripts.ROLLBACK} ] || echo yes")).strip()
        if host.etcd and is_marked:  # otherwise it was given back by hand, and has no etcdctl
            await health.until(ETCD, "rejoin its cluster", self.health.etcd_is_healthy)
        if host.control_plane:
            await health.until(API, "become ready", self.health.api_is_ready)
        if host.is_node:
            await self.health.await_node(partial(health.until, KUBELET))
            await self._give_back_proxy()
        await self.uncordon()
        host.is_touched = False
        await self.save()

    async def uncordon(self) -> None:
        if self.host.has_cordoned:
            async with Api(self.health.connection) as api:
                await draining.cordon(api, [self.host.name], False)
            self.host.has_cordoned = False
            await self.save()

    def _pending(self, *units: str) -> list[Component]:
        wanted = (self.components[unit] for unit in units if unit in self.components)
        return [component for component in wanted if self.host.applied.get(component.unit) != component.digest]

    async def _install(self, *units: str, verify: Callable[[], Awaitable[None]] | None = None) -> None:
        if pending := self._pending(*units):
            await self.installer.install(list(map(self._issuable, pending)), self.build.layout.keys)
            if verify:
                await verify()
            self.host.applied |= {component.unit: component.digest for component in pending}
            await self.save()

    def _issuable(self, component: Component) -> Component:
        """A host keeps the certificates of an authority whose key is lost."""
        authorities = self.build.layout.keys.authorities
        requests = {path: request for path, request in component.certificates.items() if authorities[request[0]].key}
        return replace(component, certificates=requests)

    async def _wait_for(self, unit: str, goal: str, condition: Callable[[], Awaitable[bool]]) -> None:
        await self.installer.wait_for(unit, goal, condition, settings.MOORAGE.start_seconds, health.POLL_SECONDS)

    async def _install_members(self) -> None:
        await self._install(
            ETCD, verify=partial(self._wait_for, ETCD, "rejoin its cluster", self.health.etcd_is_healthy)
        )
        await self._install(API, verify=partial(self._wait_for, API, "become ready", self.health.api_is_ready))
        await self._install(*CONTROLLERS)

    async def _install_node(self) -> None:
        async def verify_runtime() -> None:
            await containerd.require_working(self.shell, self.job.host)
            await host_images.provide_pause(self.build, self.job, self.components[runtime.UNIT])

        await self._install(runtime.UNIT, verify=verify_runtime)
        for unit in (*BEFORE_KUBELET, KUBELET):
            await self._install(unit)
        if self._pending(PROXY) and self.record.proxy_spec:
            await self._stop_proxy_pod()
        for unit in (PROXY, *LAST):
            await self._install(unit)

    async def _require_steady(self) -> None:
        units = [unit for unit in self.components if unit in (*MEMBER_UNITS, KUBELET, PROXY, runtime.UNIT)]
        await self.installer.require_uninterrupted(units, SETTLING_SECONDS)

    async def _copy_images(self) -> None:
        """Any pod may come to this host, when another is drained."""
        if not self.host.handover.copy_images:
            return
        async with Api(self.health.connection) as api:
            pods: list[Any] = [pod.spec async for pod in api.list(core_v1.Pod, namespace=ALL_NS)]
        images = {each.image for pod in pods for each in (*pod.containers, *(pod.initContainers or ()))}
        images.add(runtime.pause_image(self.build.node_layout(self.job), self.job.host))
        listing = "".join(f"{image}\n" for image in sorted(images))
        await self.shell.run(self.host.handover.copy_images, [listing.encode()], 3 * IMPORT_SECONDS)

    async def _drain(self) -> None:
        name = self.host.name
        if not (self.host.worker and self.host.handover.needs_drain):
            return
        async with Api(self.health.connection) as api:
            if not is_ready(await api.get(core_v1.Node, name)):  # its pods would never terminate
                return
            if await draining.uncordoned_nodes(api, [name]):
                self.host.has_cordoned = True
                await self.save()
            await draining.cordon(api, [name], True)
            await draining.drain(api, {name: self.record.drain_options(self.job.node)})

    async def _stop_proxy_pod(self) -> None:
        """Its rules stay in the kernel, and the unit takes them on."""
        uid = self.record.inherited.proxy_daemon_set
        async with Api(self.health.connection) as api:
            await kube_proxy.label(api, self.host.name, is_moorages=True)

            async def is_gone() -> bool:
                pods = await kube_proxy.pods_on(api, uid, self.host.name)
                for pod in pods:
                    if not pod.metadata.deletionTimestamp:
                        await api.remove(pod)
                return not pods

            await self._wait_for(KUBELET, "stop the pod of kube-proxy", is_gone)

    async def _give_back_proxy(self) -> None:
        if not self.record.proxy_spec:
            return
        async with Api(self.health.connection) as api:
            await kube_proxy.label(api, self.host.name, is_moorages=False)

            async def runs() -> bool:
                return any(
                    map(is_ready, await kube_proxy.pods_on(api, self.record.inherited.proxy_daemon_set, self.host.name))
                )

            await health.until("The DaemonSet kube-proxy", "start its pod", runs)
