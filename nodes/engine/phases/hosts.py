"""The install phases, which do the work on the hosts. `reconciler.py` gives their order."""

import asyncio
import shlex
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import partial

from asgiref.sync import sync_to_async
from django.conf import settings
from django.utils.text import get_text_list
from lightkube import ApiError
from lightkube.models.core_v1 import NodeSpec
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.apps_v1 import Deployment
from lightkube.resources.core_v1 import Event, Node

from clusters.kube.client import ERRORS, Api, status_code
from console.core.net.downloads import FAILED as DOWNLOAD_FAILED
from console.core.outcomes import Failed, Retry
from console.core.programs import conda
from nodes.binaries.pulled import Pulled
from nodes.binaries.releases import AnyPackage
from nodes.engine.components import network, policy, resolvers, runtime, watchdog
from nodes.engine.components.base import EPOCH_FILE
from nodes.engine.components.node import network_annotations, role_labels
from nodes.engine.etcd.control import Etcd
from nodes.engine.install import builtin_objects, cluster_objects, containerd, host_images, kubelets, plan
from nodes.engine.install.build import Build, HostJob
from nodes.engine.install.installer import POLL_SECONDS
from nodes.values.observations import ObservedNode
from nodes.values.restore import Restore

from . import host_packages

CORE_UNITS = ("etcd", "kube-apiserver")
CONTROLLERS = ("kube-controller-manager", "kube-scheduler")
NODE_UNITS = ("kubelet", "kube-proxy")


def needs(*units: str) -> Callable[[Build], bool]:
    """Return a `should_run` that is true for the first build, and later if some host needs one of these units."""
    return lambda build: build.is_first_build or bool(build.jobs_needing(*units))


async def fetch_release(build: Build) -> None:
    """Download into the cache the packages that the hosts are about to need."""
    jobs = [job for job in build.jobs if job.plan and not job.failure]
    # A package that only a new worker needs, such as one for its architecture, fails that worker and not the cluster.
    joining = [job for job in jobs if job.is_joining and not job.node.serves]
    downloads: dict[AnyPackage, asyncio.Task[None]] = {}

    async def download_for(hosts: Iterable[HostJob]) -> None:
        wanted = dict.fromkeys(package for job in hosts if job.plan for package in job.plan.packages)
        missing = [package for package in wanted if not conda.is_installed(package.folder(build.cache))]
        if new := [package for package in missing if package not in downloads]:
            downloads.update({package: asyncio.create_task(package.obtain(build.cache)) for package in new})
            source = "" if all(isinstance(item, Pulled) for item in new) else f" from {build.release.origin.source}"
            await build.log(f"Fetching {', '.join(map(str, new))}{source}")
        # Let every download finish, so that a retry has only the failed ones to fetch.
        for error in await asyncio.gather(*(downloads[package] for package in missing), return_exceptions=True):
            if error:
                raise error

    await _leave_out_missing_policy_controller(build)
    try:
        await download_for(job for job in jobs if job not in joining)
        await build.for_each_host(joining, lambda job: download_for([job]))
    finally:
        for task in downloads.values():
            task.cancel()


async def _leave_out_missing_policy_controller(build: Build) -> None:
    """A source that lacks it does not stop the first build. The cluster says so, and has a plan that adds it."""
    if not (build.is_first_build and build.layout.enforces_policies):
        return
    try:
        await build.layout.binary("kube-router", build.layout.hosts[0]).package.obtain(build.cache)
    except Failed as failure:
        if failure.reason != DOWNLOAD_FAILED:
            raise
        await build.log(f"NetworkPolicies will not be enforced. {failure.message}")
        origin = replace(build.layout.release.origin, kube_router="")
        build.configs.set_default("addons", build.configs.of("addons").model_copy(update={"origin": origin}), ())
        build.make_plan()


async def copy_core(build: Build) -> None:
    """etcd and the API server are needed first, so they are copied before the other binaries use the network."""
    await _copy(build, *CORE_UNITS)


async def copy_rest(build: Build) -> None:
    await _copy(build, network.UNIT, runtime.UNIT, policy.UNIT, *NODE_UNITS, *CONTROLLERS)


async def start_etcd(build: Build) -> None:
    async def start(job: HostJob) -> None:
        if not build.is_first_build and len(build.layout.etcd_members) > 1:
            await require_quorum_to_spare(etcd, job)
        await install_units(build, job, "etcd")

    with await sync_to_async(Etcd)(build.nodes, build.etcd_release) as etcd:
        await _one_at_a_time(build, "etcd", start)


async def start_api_servers(build: Build) -> None:
    async def start(job: HostJob) -> None:
        async with Api(build.layout.connection(only=job.host)) as api:

            async def is_ready() -> bool:
                try:
                    return not await api.failing_checks()
                except ERRORS:
                    return False

            seconds = settings.MOORAGE.start_seconds
            wait_until_ready = partial(job.installer.wait_for, "kube-apiserver", "become ready", is_ready, seconds)
            await install_units(build, job, "kube-apiserver", verify=wait_until_ready)

    await _one_at_a_time(build, "kube-apiserver", start)
    await sync_to_async(build.save_connection)()


async def start_network_and_containerd(build: Build) -> None:
    async def start(job: HostJob) -> None:
        assert job.plan
        shell, layout = job.installer.shell, build.node_layout(job)
        component, program = job.plan.components[runtime.UNIT], runtime.program(layout, job.host)

        async def verify() -> None:
            await containerd.require_working(shell, job.host)
            if component.binaries:
                await containerd.require_runc(shell)
            await host_images.provide_pause(build, job, component)

        if restarts := job.needs(runtime.UNIT):
            await containerd.validate_config(shell, job.host, program, component)
        if job.needs(network.UNIT):
            await host_packages.provide_iptables(build, job)
        await install_units(build, job, network.UNIT, runtime.UNIT, resolvers.UNIT, verify=verify if restarts else None)
        if job.needs(plan.RUNTIME_REPORT):
            await containerd.apply_labels(shell, job.host)
            await build.write(on=job.node, runtime_info=await containerd.observe(shell, job.host, program))
            await build.record_applied(job, plan.RUNTIME_REPORT)
        if job.needs(plan.EPOCH):
            await shell.run(f"echo {shlex.quote(build.layout.ownership_epoch)} > {EPOCH_FILE}")
            await build.record_applied(job, plan.EPOCH)

    work = (network.UNIT, runtime.UNIT, resolvers.UNIT, plan.RUNTIME_REPORT, plan.EPOCH)
    await build.for_each_host(build.jobs_needing(*work), start)


async def start_controllers(build: Build) -> None:
    jobs = build.jobs_needing(*CONTROLLERS)
    await build.for_each_host(jobs, lambda job: install_units(build, job, *CONTROLLERS, record=False))


async def join(build: Build) -> None:
    async def join_one(job: HostJob) -> None:
        assert job.plan
        if job.is_joining and job.host not in build.layout.control_planes:
            await job.installer.require_route([host.internal_address for host in build.layout.control_planes])
        if job.is_joining and policy.UNIT in job.plan.components:  # first, so that no pod ever runs unprotected
            await install_units(build, job, policy.UNIT, record=False)
        await install_units(build, job, *NODE_UNITS, record=False)
        if job.needs(plan.REGISTRATION):
            await _register(build, job, api)
        # Nothing above would notice if these units were crash-looping.
        if units := job.needs(*NODE_UNITS, *CONTROLLERS):
            await job.installer.require_steady(units)
        await build.record_applied(job, *units, *job.needs(plan.REGISTRATION))

    await _delete_stale_node_objects(build)
    jobs = build.jobs_needing(*NODE_UNITS, *CONTROLLERS, plan.REGISTRATION)
    restarting = [job for job in jobs if job.needs("kubelet") and not (job.is_joining or build.cluster.restore)]
    async with Api(build.connection) as api:
        await build.for_each_host([job for job in jobs if job not in restarting], join_one)
        await kubelets.in_batches(build, restarting, join_one)


async def start_dns(build: Build) -> None:
    async def import_image(job: HostJob) -> None:
        architecture = job.host.facts.architecture
        image = await asyncio.to_thread(builtin_objects.dns_image, release, architecture, build.cache)
        await job.installer.import_image(image, name, job.host.runtime)
        if key != plan.DNS_IMAGE:
            await host_images.label_node(build, job, name)
        await build.record_applied(job, key)

    release, key = build.layout.addons.release, plan.dns_image_key(build.layout)
    name = builtin_objects.dns_image_name(release)
    await build.for_each_host(build.jobs_needing(key), import_image)
    digest = plan.add_ons_digest(build.layout)
    if digest == build.cluster.add_ons_digest:
        return
    async with Api(build.connection) as api:
        await cluster_objects.apply(build, api)
        # Only the first build waits for DNS. Later, a cordoned or full worker must not fail the cluster.
        has_host = any(not job.failure and job.host in builtin_objects.dns_hosts(build.layout) for job in build.jobs)
        if build.is_first_build and has_host and build.layout.has_own_network:
            await _wait_for_dns(api)
            await build.log(f"Cluster DNS answers at {build.layout.addressing.dns}")
    await build.write(add_ons_digest=digest)


async def start_watchdog(build: Build) -> None:
    await build.for_each_host(build.jobs_needing(watchdog.UNIT), lambda job: install_units(build, job, watchdog.UNIT))


async def _copy(build: Build, *units: str) -> None:
    async def copy(job: HostJob) -> None:
        assert job.plan
        components = (component for unit, component in job.plan.components.items() if unit in job.needs(*units))
        binaries = [binary for component in components for binary in component.binaries]
        if sent := await job.installer.copy(binaries):
            await build.log(f"Copied {sent / 1e6:.0f} MB of binaries", job)

    await build.for_each_host(build.jobs_needing(*units), copy)


async def install_units(
    build: Build, job: HostJob, *units: str, record: bool = True, verify: Callable[[], Awaitable[None]] | None = None
) -> None:
    assert job.plan
    needed = job.needs(*units)
    if not needed:
        return
    await job.installer.install([job.plan.components[unit] for unit in needed], build.layout.keys)
    if verify:
        await verify()
    await build.log(f"{'Started' if job.is_joining else 'Updated'} {get_text_list(list(needed), 'and')}", job)
    if record:
        await build.record_applied(job, *needed)


async def _one_at_a_time(build: Build, unit: str, work: Callable[[HostJob], Awaitable[None]]) -> None:
    """A running cluster must never lose two members at once. Only a new one's start together, as they must."""
    # New members go first, so that they can take the load.
    jobs = sorted(build.jobs_needing(unit), key=lambda job: unit in job.node.applied)
    batches = [jobs] if build.is_first_build else [[job] for job in jobs]
    for batch in batches:
        await build.for_each_host(batch, work)
        if any(job.failure for job in batch):
            return


async def _delete_stale_node_objects(build: Build) -> None:
    """Delete the Nodes that a restore brought back, before a new kubelet with the same name can take one over."""
    restore = Restore.of(build.cluster)
    if restore and restore.strangers:
        async with Api(build.connection) as api:
            for name in restore.strangers:
                if stale := await api.find(Node, name):
                    await api.remove(stale)
        restore.strangers = []
        await build.write(restore=restore.stored())


async def require_quorum_to_spare(etcd: Etcd, job: HostJob) -> None:
    try:
        members = await etcd.read_members()
    except Retry:
        return  # if no member answers, a restart can only help
    member = members.at(job.host.internal_address)
    if member and not members.may_restart(member):
        down = ", ".join(map(str, members.down))
        raise Retry("QuorumAtRisk", f"Its etcd is not restarted while {down} is down, which would cost the quorum.")


async def _register(build: Build, job: HostJob, api: Api) -> None:
    host = job.host

    async def is_ready() -> bool:
        try:
            return ObservedNode.of(await api.get(Node, host.name)).reports("Ready") or not build.layout.has_own_network
        except ApiError as error:
            if status_code(error) != 404:
                raise
            return False

    await job.installer.wait_for("kubelet", "report a ready node", is_ready, settings.MOORAGE.start_seconds)
    # A kubelet may not give itself a role.
    spec = NodeSpec(podCIDR=str(host.pod_cidr), podCIDRs=[str(host.pod_cidr)])
    annotations = network_annotations(build.layout, host) or None
    metadata = ObjectMeta(name=host.name, labels=role_labels(build.layout, host), annotations=annotations)
    await api.apply(Node(metadata=metadata, spec=spec), force=True)
    await host_images.label_node(build, job)  # a node that registers again has lost its labels
    await build.log(f"The node is {'ready' if build.layout.has_own_network else 'registered'}", job)


async def _wait_for_dns(api: Api) -> None:
    seconds = settings.MOORAGE.start_seconds
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if cluster_objects.is_serving(await api.find(Deployment, builtin_objects.DNS, builtin_objects.NAMESPACE)):
            return
        await asyncio.sleep(2 * POLL_SECONDS)
    warnings = [
        f"{event.involvedObject.name}: {event.message}"
        async for event in api.list(Event, namespace=builtin_objects.NAMESPACE, fields={"type": "Warning"})
    ]
    raise Failed("DnsNotReady", f"CoreDNS was not ready within {seconds:.0f} s.\n" + "\n".join(warnings[-8:]))
