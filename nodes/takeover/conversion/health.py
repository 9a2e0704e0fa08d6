"""The checks before a host is changed, and after. They hold whether the old services run or Moorage's."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from django.conf import settings
from lightkube.core.generic_client import ALL_NS
from lightkube.resources import coordination_v1, core_v1

from clusters.kube.client import ERRORS, Api
from console.core.outcomes import Failed, Retry, Wait
from console.core.values.conditions import BLOCKED
from nodes.engine.etcd.control import Etcd
from nodes.engine.install.build import Build
from nodes.engine.install.kubelets import REPORT_SECONDS
from nodes.takeover.record import HostRecord, direct_connection
from nodes.values.drain.plan import MIRROR_ANNOTATION
from nodes.values.observations import ObservedNode, is_ready

POLL_SECONDS = 0.5


class Health:
    def __init__(self, build: Build, host: HostRecord) -> None:
        self.build, self.host = build, host
        self.connection = direct_connection(build.layout)

    async def require_spare_capacity(self) -> None:
        """A host whose services are down already takes nothing away."""
        remedy = "Bring that back first."
        if self.host.etcd:
            etcd = Etcd(self.build.nodes, self.build.etcd_release)
            try:
                members = await etcd.close_after(etcd.read_members())
            except Retry:
                return
            if (member := members.at(self.host.internal_address)) and not members.may_restart(member):
                raise Wait(BLOCKED, f"etcd is down on {', '.join(map(str, members.down))}. {remedy}")
        others = [host.name for host in self.build.layout.control_planes if host.name != self.host.name]
        is_serving = self.host.control_plane and others and await self.api_is_ready()
        if is_serving and not any([await self.api_is_ready(name) for name in others]):
            raise Wait(BLOCKED, f"The API server is not ready on {', '.join(others)}. {remedy}")

    async def api_is_ready(self, name: str = "") -> bool:
        try:
            async with Api(direct_connection(self.build.layout, name or self.host.name)) as api:
                return not await api.failing_checks()
        except ERRORS:
            return False

    async def etcd_is_healthy(self) -> bool:
        etcd = Etcd(self.build.nodes, self.build.etcd_release)
        try:
            member = (await etcd.close_after(etcd.read_members())).at(self.host.internal_address)
        except Retry:
            return False
        return bool(member and member.is_healthy)

    async def ready_owners(self) -> list[str]:
        return sorted({owner for owner, _, is_up in await self._pods() if is_up})

    async def await_node(self, wait: Callable[[str, Callable[[], Awaitable[bool]]], Awaitable[None]]) -> None:
        """A node stays Ready for a while after its kubelet dies, so only a new heartbeat counts."""
        beats: set[object] = set()

        async def has_reported() -> bool:
            try:
                async with Api(self.connection) as api:
                    lease = await api.find(coordination_v1.Lease, self.host.name, "kube-node-lease")
                    node = await api.find(core_v1.Node, self.host.name)
            except ERRORS:
                return False
            beats.add(lease and lease.spec.renewTime)
            return len(beats) > 1 and bool(node) and ObservedNode.of(node).reports("Ready")

        await wait("report a ready node", has_reported)

    async def await_pods(self) -> None:
        unready: list[str] = []

        async def are_ready() -> bool:
            try:
                pods = await self._pods()
            except ERRORS:
                return False
            unready[:] = [name for owner, name, is_up in pods if owner in self.host.ready_owners and not is_up]
            return not unready

        await asyncio.sleep(REPORT_SECONDS)
        if not await _comes_true(are_ready):
            raise Failed(
                "PodsNotReady", f"Pods that were ready on {self.host.name} are not: {', '.join(unready[:10])}."
            )

    async def _pods(self) -> list[tuple[str, str, bool]]:
        """Return the owner, the name and the readiness of each pod that is meant to run on the host."""
        async with Api(self.connection) as api:
            fields: Any = {"spec.nodeName": self.host.name}
            pods: list[Any] = [pod async for pod in api.list(core_v1.Pod, namespace=ALL_NS, fields=fields)]
        return [
            (_owner(pod.metadata), f"{pod.metadata.namespace}/{pod.metadata.name}", is_ready(pod))
            for pod in pods
            if not (pod.metadata.deletionTimestamp or pod.status.phase == "Succeeded")
            and MIRROR_ANNOTATION not in (pod.metadata.annotations or {})
        ]


async def until(unit: str, goal: str, condition: Callable[[], Awaitable[bool]]) -> None:
    if not await _comes_true(condition):
        raise Failed("Timeout", f"{unit} did not {goal} within {settings.MOORAGE.start_seconds:.0f} s.")


async def _comes_true(condition: Callable[[], Awaitable[bool]]) -> bool:
    deadline = time.monotonic() + settings.MOORAGE.start_seconds
    while not await condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(POLL_SECONDS)
    return True


def _owner(metadata: Any) -> str:
    return str(metadata.ownerReferences[0].uid if metadata.ownerReferences else metadata.uid)
