"""The whole procedure, as a list of phases. Each can run twice, and skips the hosts that need nothing."""

import asyncio
import shlex
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from ipaddress import IPv4Network

from asgiref.sync import sync_to_async
from lightkube import ApiError
from lightkube.models.core_v1 import NodeSpec
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.apps_v1 import Deployment
from lightkube.resources.core_v1 import Event, Node

from clusters.kube.client import ERRORS, Api, status_code
from clusters.values.addressing import Addressing
from console.core.outcomes import Failed, Retry
from nodes.values.observations import ObservedNode
from nodes.values.restore import Restore

from .components import network, runtime
from .components.base import TENURE_FILE
from .components.node import role_labels
from .etcd.control import Etcd
from .install import builtin_objects, cluster_objects, plan, runtime_inspection
from .install.build import Build, Job
from .install.fetching import fetch_release
from .install.installer import POLL_SECONDS
from .loadbalancer import phase as balancing
from .topology import facts

API_SECONDS = NODE_SECONDS = DNS_SECONDS = 180
CORE_UNITS = ("etcd", "kube-apiserver")
CONTROLLERS = ("kube-controller-manager", "kube-scheduler")
NODE_UNITS = ("kubelet", "kube-proxy")


async def inspect_hosts(build: Build) -> None:
    async def inspect(job: Job) -> None:
        address = job.node.internal_address
        if overlapping := Addressing.of(build.cluster.rke).range_over(IPv4Network(address)):
            raise Failed("HostUnfit", f"Its address {address} is inside the cluster's {overlapping}.")
        if outside := job.node.demands.against_range(address):
            raise Failed("HostUnfit", f"Its address {outside}")
        found = await facts.gather(job.installer.shell, address, build.release.architectures)
        await sync_to_async(build.run.write)(on=job.node, facts=found.model_dump(mode="json"))

    await build.on_each([job for job in build.jobs if not job.node.facts], inspect)
    build.make_plan()


async def copy_core(build: Build) -> None:
    """These two are needed first, so they get the network to themselves."""
    await _copy(build, *CORE_UNITS)


async def copy_rest(build: Build) -> None:
    await _copy(build, network.UNIT, *NODE_UNITS, *CONTROLLERS)


async def start_etcd(build: Build) -> None:
    async def start(job: Job) -> None:
        if not build.is_first and len(build.layout.etcd_members) > 1:
            await _require_spare(etcd, job)
        await _install(build, job, "etcd")

    with await sync_to_async(Etcd)(build.nodes, build.release) as etcd:
        await _in_safe_order(build, "etcd", start)


async def start_api_servers(build: Build) -> None:
    async def start(job: Job) -> None:
        async with Api(build.layout.connection(only=job.host)) as api:

            async def is_ready() -> bool:
                try:
                    return not await api.failing_checks()
                except ERRORS:
                    return False

            ready = lambda: job.installer.wait_for("kube-apiserver", "become ready", is_ready, API_SECONDS)  # noqa: E731
            await _install(build, job, "kube-apiserver", then=ready)

    await _in_safe_order(build, "kube-apiserver", start)
    await sync_to_async(build.run.write)(**build.connection.columns())


async def prepare_hosts(build: Build) -> None:
    async def prepare(job: Job) -> None:
        assert job.plan
        shell, containerd = job.installer.shell, job.plan.components[runtime.UNIT]

        async def prove() -> None:
            await runtime_inspection.require_working(shell, job.host)
            await shell.run(containerd.check)

        if restarts := job.needs(runtime.UNIT):
            await runtime_inspection.vet(shell, job.host, containerd)
        await _install(build, job, network.UNIT, runtime.UNIT, then=prove if restarts else None)
        if job.needs(plan.RUNTIME_REPORT):
            await runtime_inspection.label(shell, job.host)
            await sync_to_async(build.run.write)(
                on=job.node, runtime_info=await runtime_inspection.observe(shell, job.host)
            )
            await build.record(job, plan.RUNTIME_REPORT)
        if job.needs(plan.TENURE):
            await shell.run(f"echo {shlex.quote(build.layout.tenure)} > {TENURE_FILE}")
            await build.record(job, plan.TENURE)

    await build.on_each(build.needing(network.UNIT, runtime.UNIT, plan.RUNTIME_REPORT, plan.TENURE), prepare)


async def start_controllers(build: Build) -> None:
    await build.on_each(build.needing(*CONTROLLERS), lambda job: _install(build, job, *CONTROLLERS, record=False))


async def join_nodes(build: Build) -> None:
    async def join(job: Job) -> None:
        if job.is_joining and job.host not in build.layout.control_planes:
            await job.installer.require_route([host.internal_address for host in build.layout.control_planes])
        await _install(build, job, *NODE_UNITS, record=False)
        if job.needs(plan.REGISTRATION):
            await _register(build, job, api)
        # Nothing above would notice if these kept dying.
        units = job.needs(*NODE_UNITS, *CONTROLLERS)
        if units:
            await job.installer.require_steady(units)
        await build.record(job, *units, *job.needs(plan.REGISTRATION))

    await _forget_lost_nodes(build)
    async with Api(build.connection) as api:
        await build.on_each(build.needing(*NODE_UNITS, *CONTROLLERS, plan.REGISTRATION), join)


async def start_dns(build: Build) -> None:
    async def import_image(job: Job) -> None:
        image = await asyncio.to_thread(
            builtin_objects.dns_image, build.release, job.host.facts.architecture, build.cache
        )
        await job.installer.import_image(image, builtin_objects.dns_image_name(build.release), job.host.runtime)
        await build.record(job, plan.DNS_IMAGE)

    await build.on_each(build.needing(plan.DNS_IMAGE), import_image)
    if (digest := plan.add_ons_digest(build.layout)) == build.cluster.add_ons_digest:
        return
    async with Api(build.connection) as api:
        await cluster_objects.apply(build, api)
        # Only the first build waits. Later, a cordoned or full worker is no fault of the cluster's.
        has_host = any(not job.failure and job.host in builtin_objects.dns_hosts(build.layout) for job in build.jobs)
        if build.is_first and has_host and build.layout.has_own_network:
            await _await_dns(api)
            await build.log(f"Cluster DNS answers at {build.layout.addressing.dns}")
    await sync_to_async(build.run.write)(add_ons_digest=digest)


@dataclass(frozen=True)
class Phase:
    title: str
    act: Callable[[Build], Awaitable[None]]
    #: A phase starts as soon as these have ended, so copying goes on while the control plane comes up.
    after: tuple[Callable[[Build], Awaitable[None]], ...] = ()
    #: If given, the phase is left out of a pass in which no host needs any of these.
    units: tuple[str, ...] = ()
    #: It is left out of every pass over a cluster that has none.
    is_for_balancers: bool = False


PHASES = (
    Phase("Inspect hosts", inspect_hosts),
    Phase("Fetch the release", fetch_release, after=(inspect_hosts,)),
    Phase("Copy etcd and API server", copy_core, after=(fetch_release,), units=CORE_UNITS),
    Phase("Start etcd", start_etcd, after=(copy_core,), units=("etcd",)),
    Phase("Start API servers", start_api_servers, after=(start_etcd,), units=("kube-apiserver",)),
    Phase("Copy node binaries", copy_rest, after=(copy_core,)),
    Phase("Set up the network", prepare_hosts, after=(copy_rest,)),
    Phase("Start controllers", start_controllers, after=(start_api_servers, copy_rest), units=CONTROLLERS),
    Phase("Join nodes", join_nodes, after=(start_controllers, prepare_hosts)),
    Phase("Start cluster DNS", start_dns, after=(join_nodes,)),
    Phase("Start load balancers", balancing.start_balancers, after=(join_nodes,), is_for_balancers=True),
)


async def _copy(build: Build, *units: str) -> None:
    async def copy(job: Job) -> None:
        assert job.plan
        binaries = [binary for unit in job.needs(*units) for binary in job.plan.components[unit].binaries]
        if sent := await job.installer.copy(binaries):
            await build.log(f"Copied {sent / 1e6:.0f} MB of binaries", job)

    await build.on_each(build.needing(*units), copy)


async def _install(
    build: Build, job: Job, *units: str, record: bool = True, then: Callable[[], Awaitable[None]] | None = None
) -> None:
    assert job.plan
    if not (needed := job.needs(*units)):
        return
    await job.installer.install([job.plan.components[unit] for unit in needed], build.layout.keys)
    if then:
        await then()
    await build.log(f"{'Started' if job.is_joining else 'Updated'} {' and '.join(needed)}", job)
    if record:
        await build.record(job, *needed)


async def _in_safe_order(build: Build, unit: str, work: Callable[[Job], Awaitable[None]]) -> None:
    """A new cluster's members need each other to start. A running one must never lose two at once."""
    jobs = sorted(build.needing(unit), key=lambda job: unit in job.node.applied)  # newcomers first, to take the load
    for batch in [jobs] if build.is_first else [[job] for job in jobs]:
        await build.on_each(batch, work)
        if any(job.failure for job in batch):
            return


async def _forget_lost_nodes(build: Build) -> None:
    """After a restore, and before a kubelet starts, or it would take over the node object of a namesake."""
    if (restore := Restore.of(build.cluster)) and restore.strangers:
        async with Api(build.connection) as api:
            for name in restore.strangers:
                if found := await api.find(Node, name):
                    await api.remove(found)
        restore.strangers = []
        await sync_to_async(build.run.write)(restore=restore.stored())


async def _require_spare(etcd: Etcd, job: Job) -> None:
    try:
        members = await etcd.survey()
    except Retry:
        return  # with none that answers, a restart can only help
    if (own := members.at(job.host.internal_address)) and not members.may_pause(own):
        down = ", ".join(map(str, members.down))
        raise Retry("QuorumAtRisk", f"Its etcd is not restarted while {down} is down, which would cost the quorum.")


async def _register(build: Build, job: Job, api: Api) -> None:
    host = job.host

    async def is_ready() -> bool:
        try:
            return ObservedNode.of(await api.get(Node, host.name)).reports("Ready") or not build.layout.has_own_network
        except ApiError as error:
            if status_code(error) != 404:
                raise
            return False

    await job.installer.wait_for("kubelet", "report a ready node", is_ready, NODE_SECONDS)
    # A kubelet may not give itself a role.
    spec = NodeSpec(podCIDR=str(host.pod_cidr), podCIDRs=[str(host.pod_cidr)])
    await api.apply(Node(metadata=ObjectMeta(name=host.name, labels=role_labels(host)), spec=spec), force=True)
    await build.log(f"The node is {'ready' if build.layout.has_own_network else 'registered'}", job)


async def _await_dns(api: Api) -> None:
    deadline = time.monotonic() + DNS_SECONDS
    while time.monotonic() < deadline:
        if cluster_objects.is_serving(await api.find(Deployment, builtin_objects.DNS, builtin_objects.NAMESPACE)):
            return
        await asyncio.sleep(2 * POLL_SECONDS)
    warnings = [
        f"{event.involvedObject.name}: {event.message}"
        async for event in api.list(Event, namespace=builtin_objects.NAMESPACE, fields={"type": "Warning"})
    ]
    raise Failed("DnsNotReady", f"CoreDNS was not ready within {DNS_SECONDS} s.\n" + "\n".join(warnings[-8:]))
