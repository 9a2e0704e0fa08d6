"""The checks before and after each step."""

from collections.abc import Awaitable, Callable
from typing import Any

from lightkube.resources import coordination_v1, core_v1

from clusters.kube.client import ERRORS, Api
from console.core.outcomes import Retry
from nodes.engine.etcd.control import Etcd
from nodes.engine.install.build import Build, Job
from nodes.engine.topology.layout import Host
from nodes.values.observations import ObservedNode

from . import planning
from .preview import Preview
from .record import Step

#: Longer than systemd waits before it starts a dead unit again.
SETTLING_SECONDS = 3
PATIENCE_SECONDS = 120


async def obstacle(build: Build, etcd: Etcd, preview: Preview, step: Step) -> str:
    """Why the step cannot be made now. An upgrade asks for full health. New settings may be the cure, and ask less."""
    if absent := [name for name in step.nodes if name not in {job.node.name for job in build.jobs if not job.failure}]:
        return f"{absent[0]} is next, and is not working. Bring it back, or delete its node."
    is_upgrade, planes = preview.plan.is_upgrade, build.layout.control_planes
    if is_upgrade or step.part == "etcd":
        try:
            members = await etcd.survey()
        except Retry as retry:
            return retry.message if is_upgrade else ""
        own = members.at(preview.nodes[step.nodes[0]].internal_address)
        if members.down and (is_upgrade or (own and not members.may_pause(own))):
            return f"etcd is down on {', '.join(map(str, members.down))}. Bring that back, or delete its node."
    serving = [host.name for host in planes if await _serves(build, host)]
    is_last = step.part == "control" and serving == step.nodes
    if (silent := [host.name for host in planes if host.name not in serving]) and (is_upgrade or is_last):
        return f"The API server is not ready on {', '.join(silent)}. Bring that back, or delete its node."
    workers = [node for node in preview.nodes.values() if not (node.is_core or node.deleted_at)]
    away = {node.name for node in workers} & preview.unready
    going = {node.name for node in workers if node.name in step.nodes} - away
    if going and len(away | going) > planning.allowance(build.cluster.rke.strategy, len(workers)):
        return f"maxUnavailable is used up by {', '.join(sorted(away)[:10])}, which is not ready."
    return ""


async def prove(build: Build, etcd: Etcd, job: Job, step: Step) -> None:
    """Raises Failed unless the units that were restarted stay up and do their work."""
    assert job.plan
    units = [unit for unit in step.restart if unit in job.plan.components]

    async def await_that(unit: str, goal: str, reached: Callable[[], Awaitable[bool]]) -> None:
        await job.installer.wait_for(unit, goal, reached, PATIENCE_SECONDS, pause=0.5)

    async def is_member() -> bool:
        try:
            own = (await etcd.survey()).at(job.host.internal_address)
        except Retry:
            return False
        return bool(own and own.is_healthy)

    if "etcd" in units:
        await await_that("etcd", "rejoin its cluster", is_member)
    if "kube-apiserver" in units:
        await await_that("kube-apiserver", "become ready", lambda: _serves(build, job.host))
    if "kubelet" in units or "containerd" in units:
        async with Api(build.connection) as api:
            last_heard = await _heartbeat(api, job.host)

            async def reports_in() -> bool:
                """Its node reads Ready for a while whatever has become of it, so only a new heartbeat shows it."""
                node = await api.find(core_v1.Node, job.host.name)
                is_ready = node and (ObservedNode.of(node).reports("Ready") or not job.node.has_been_ready)
                return bool(is_ready) and await _heartbeat(api, job.host) != last_heard

            await await_that("kubelet", "report a ready node", reports_in)
    await job.installer.require_uninterrupted(units, SETTLING_SECONDS)


async def _serves(build: Build, host: Host) -> bool:
    try:
        async with Api(build.layout.connection(only=host)) as api:
            return not await api.failing_checks()
    except ERRORS:
        return False


async def _heartbeat(api: Api, host: Host) -> Any:
    lease = await api.find(coordination_v1.Lease, host.name, "kube-node-lease")
    return lease and lease.spec.renewTime
