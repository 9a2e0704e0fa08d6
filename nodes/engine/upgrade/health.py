"""The checks before and after each step."""

from collections.abc import Awaitable, Callable
from typing import Any

from lightkube.resources import coordination_v1, core_v1

from clusters.kube.client import ERRORS, Api
from console.core.outcomes import Retry
from nodes.engine.etcd.control import Etcd
from nodes.engine.install.build import Build, HostJob
from nodes.engine.topology.layout import Host
from nodes.values.observations import ObservedNode

from .preview import Preview
from .record import Step

#: Longer than systemd waits before it restarts a crashed unit.
SETTLING_SECONDS = 3
TIMEOUT_SECONDS = 120


async def why_step_must_wait(build: Build, etcd: Etcd, preview: Preview, step: Step) -> str:
    """Return the reason, or "". An upgrade requires full health. New settings may be the fix, so they require less."""
    if absent := [name for name in step.nodes if name not in {job.node.name for job in build.jobs if not job.failure}]:
        return f"{absent[0]} is next, and is not working. Bring it back, or delete its node."
    is_upgrade, control_planes = preview.plan.is_upgrade, build.layout.control_planes
    if is_upgrade or step.part == "etcd":
        try:
            members = await etcd.read_members()
        except Retry as retry:
            return retry.message if is_upgrade else ""
        member = members.at(preview.nodes[step.nodes[0]].internal_address)
        if members.down and (is_upgrade or (member and not members.may_restart(member))):
            return f"etcd is down on {', '.join(map(str, members.down))}. Bring that back, or delete its node."
    serving = [host.name for host in control_planes if await api_is_ready(build, host)]
    is_last = step.part == "control" and serving == step.nodes
    unready = [host.name for host in control_planes if host.name not in serving]
    if unready and (is_upgrade or is_last):
        return f"The API server is not ready on {', '.join(unready)}. Bring that back, or delete its node."
    workers = [node for node in preview.nodes.values() if not (node.is_core or node.deleted_at)]
    unavailable = {node.name for node in workers} & preview.unready
    restarting = {node.name for node in workers if node.name in step.nodes} - unavailable
    limit = build.cluster.rke.strategy.batch_size(len(workers))
    if restarting and len(unavailable | restarting) > limit:
        return f"maxUnavailable is used up by {', '.join(sorted(unavailable)[:10])}, which is not ready."
    return ""


async def verify_node(build: Build, etcd: Etcd, step: Step, job: HostJob) -> None:
    """Raises Failed unless the units that were restarted stay up and do their work."""
    assert job.plan
    units = [unit for unit in step.restart if unit in job.plan.components]

    async def wait_for(unit: str, goal: str, condition: Callable[[], Awaitable[bool]]) -> None:
        await job.installer.wait_for(unit, goal, condition, TIMEOUT_SECONDS, pause=0.5)

    async def has_rejoined() -> bool:
        try:
            member = (await etcd.read_members()).at(job.host.internal_address)
        except Retry:
            return False
        return bool(member and member.is_healthy)

    if "etcd" in units:
        await wait_for("etcd", "rejoin its cluster", has_rejoined)
    if "kube-apiserver" in units:
        await wait_for("kube-apiserver", "become ready", lambda: api_is_ready(build, job.host))
    if "kubelet" in units or "containerd" in units:
        async with Api(build.connection) as api:
            last_heartbeat = await _heartbeat(api, job.host)

            async def has_new_heartbeat() -> bool:
                """A node stays Ready for a while after its kubelet dies, so only a new heartbeat counts."""
                node = await api.find(core_v1.Node, job.host.name)
                is_ready = node and (ObservedNode.of(node).reports("Ready") or not job.node.has_been_ready)
                return bool(is_ready) and await _heartbeat(api, job.host) != last_heartbeat

            await wait_for("kubelet", "report a ready node", has_new_heartbeat)
    await job.installer.require_uninterrupted(units, SETTLING_SECONDS)


async def api_is_ready(build: Build, host: Host) -> bool:
    try:
        async with Api(build.layout.connection(only=host)) as api:
            return not await api.failing_checks()
    except ERRORS:
        return False


async def _heartbeat(api: Api, host: Host) -> Any:
    lease = await api.find(coordination_v1.Lease, host.name, "kube-node-lease")
    return lease.spec.renewTime if lease else None
