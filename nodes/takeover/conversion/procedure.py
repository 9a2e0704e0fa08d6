"""The work of each step. A step's `action` names its method here, and every one can run twice."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property, partial
from typing import TypeVar

from asgiref.sync import sync_to_async
from lightkube import codecs
from lightkube.resources.core_v1 import ConfigMap, Node
from lightkube.resources.rbac_authorization_v1 import ClusterRoleBinding

from clusters.kube import ownership
from clusters.kube.client import Api, call_api
from clusters.models import Cluster
from clusters.values.inherited import MOORAGE
from console.core import storage
from console.core.outcomes import Failed, Outcome, Wait
from console.core.reconcile.run import Run
from console.core.values.conditions import BLOCKED
from nodes.engine.components.base import authority_file
from nodes.engine.install import builtin_objects
from nodes.engine.install.build import Build, HostJob
from nodes.engine.install.installer import issue_certificates, pack
from nodes.engine.operations import stale_objects
from nodes.engine.snapshots import files
from nodes.engine.transfer import claims
from nodes.host_paths import TAKEOVER
from nodes.hostprep import ownership as host_ownership
from nodes.models import Takeover
from nodes.ssh.shell import READ_OWNER, Shell
from nodes.takeover.record import HostRecord, Record, direct_connection
from nodes.values.takeover import Step

from . import kube_proxy, scripts, snapshot
from .hosts import HostConversion

T = TypeVar("T")
MAX_AT_ONCE = 20


class Procedure:
    """An instance lasts for one step."""

    def __init__(self, cluster: Cluster, takeover: Takeover, run: Run, step: Step) -> None:
        self.cluster, self.takeover, self.run, self.step = cluster, takeover, run, step
        self.record = Record.model_validate_json(takeover.record)

    @cached_property
    def build(self) -> Build:
        build = Build(*self.record.as_built(self.cluster, trusted=self.takeover.trusted), self.run)
        build.make_plan()
        return build

    def save(self) -> None:
        self.run.write()  # only while this run has the lease
        self.takeover.store(record=self.record.model_dump_json())

    # Converting.

    def fence(self) -> None:
        async def claim(api: Api) -> float:
            current = claims.Claim.read(await api.find(ConfigMap, claims.NAME, claims.NAMESPACE))
            if not self.record.epoch or current.supersedes(self.record.epoch):
                # From 2 on, a claim gives the other console time to step down.
                self.record.epoch = claims.Claim.after(current.epoch or "1").epoch
                await sync_to_async(self.save)()
            return (await claims.compare_and_swap(api, self.record.epoch))[1]

        if self._with_api(claim) > time.time():
            raise Wait("InProgress", "Giving the other console time to step down.")

    def keep_configuration(self) -> None:
        async def keep(job: HostJob, host: HostRecord) -> None:
            with Shell(job.node.unverified_hop) as shell:
                await shell.run(scripts.keep_configuration(host), [scripts.rollback(host).encode()])
                if not (await shell.run(READ_OWNER)).strip():
                    await host_ownership.claim(shell, str(host.uid), f"{self.cluster}/{host.name}")
            if host.etcd and layout.keys.authorities["etcd"].key:  # etcdctl needs these
                assert job.plan
                issued = issue_certificates([job.plan.components["etcd"]], layout.keys)
                await job.installer.shell.run("tar -x -m -C /", [pack(issued | authority_file(layout, "etcd"))])

        layout = self.build.layout
        for host in self.record.hosts:
            host.is_marked = True
        self.save()
        self._on_hosts(self.record.hosts, keep)

    def take_snapshot(self) -> None:
        self.record.snapshot = {"location": self.record.snapshot.get("location") or storage.current_location()}
        self.save()
        self.record.snapshot = snapshot.take(self.build, self.record.snapshot["location"])
        self.step.note = f"{sum(self.record.snapshot['counts'].values())} objects. Each etcd host has it in {TAKEOVER}."
        self.save()

    def prepare_cluster(self) -> None:
        uid = self.record.inherited.proxy_daemon_set
        if uid and not self.record.proxy_spec:
            self.record.proxy_spec = self._with_api(partial(kube_proxy.read_spec, uid=uid))
            self.save()

        async def prepare(api: Api) -> None:
            await ownership.apply(api, codecs.from_dict(builtin_objects.kubelet_access()))
            if self.record.proxy_spec:
                await kube_proxy.keep_off_labelled_nodes(api, uid, self.record.proxy_spec)

        self._with_api(prepare)

    def convert(self) -> None:
        """A host that fails gets its old services back, so that the cluster is not left a member short."""
        host = self._host()
        try:
            self.build.call(host.convert)
        except Failed as failure:
            headline, _, rest = failure.message.partition("\n")
            try:
                was_touched = host.host.is_touched
                self.build.call(partial(host.give_back, is_forced=True) if was_touched else host.uncordon)
                result = "It runs its old services again." if was_touched else "Its services were not touched."
            except Outcome as outcome:
                result = f"Nor did its old services come back: {outcome.message}"
            raise Failed(
                failure.reason, f"{self.step.host} was not converted. {result} {headline}\n{rest}".strip()
            ) from None

    # Rolling back.

    def give_back(self) -> None:
        self.build.call(partial(self._host().give_back, is_forced=self.takeover.is_forced))

    def restore_cluster(self) -> None:
        record = self.record

        async def restore(api: Api) -> None:
            if record.proxy_spec:
                await kube_proxy.put_spec(api, record.inherited.proxy_daemon_set, record.proxy_spec)
                await self._remove_labels(api)
            if record.inherited.origin != MOORAGE:
                await ownership.delete(api, ClusterRoleBinding, builtin_objects.kubelet_access()["metadata"]["name"])
            claim = await api.find(ConfigMap, claims.NAME, claims.NAMESPACE)
            if record.epoch and claims.Claim.read(claim).epoch == record.epoch:
                await api.remove(claim)

        if record.epoch or any(host.is_marked for host in record.hosts):
            for host in record.hosts:
                if host.has_cordoned:
                    self.build.call(self._host(host.name).uncordon)
            self._with_api(restore)

    def clean_up(self) -> None:
        async def clean(job: HostJob, host: HostRecord) -> None:
            with Shell(job.node.unverified_hop) as shell:
                await shell.run(scripts.run_rollback(host), seconds=300)
            host.is_marked = False

        files.delete(snapshot.unsaved(self.cluster, self.record.snapshot))
        try:
            self._on_hosts([host for host in self.record.hosts if host.is_marked], clean)
        finally:
            self.save()
        self.step.note = f"The old configuration and the snapshot stay in {scripts.AFTER_ROLLBACK}."

    # Finishing.

    def verify_kubelets(self) -> None:
        self.record.verifies_kubelets = True
        self.save()

    def trust_new_authorities(self) -> None:
        self.record.keys = self.record.keys.with_new_keys(self.record.renewed, service_account=False, encryption=False)
        self.verify_kubelets()

    def switch_authorities(self) -> None:
        self.record.keys = self.record.keys.switched()
        self.save()

    def retire_old_authorities(self) -> None:
        self.record.keys = self.record.keys.without_old_keys()
        self.save()

    def update(self) -> None:
        self.build.call(partial(self._host().update, is_forced=self.takeover.is_forced))

    def remove_leftovers(self) -> None:
        async def in_cluster(api: Api) -> None:
            names = {str(node.metadata and node.metadata.name) async for node in api.list(Node)}
            if strangers := sorted(names - {host.name for host in self.record.hosts}):
                remedy = "Delete it, and add its host once the takeover is finished."
                raise Wait(BLOCKED, f"The node {strangers[0]} has joined since the inspection. {remedy}")
            await kube_proxy.delete(api, self.record.inherited.proxy_daemon_set)
            if self.record.proxy_spec:
                await self._remove_labels(api)
            if "front-proxy" in self.record.renewed:
                await stale_objects.distrust_old_authorities(api, self.record.keys)

        async def on_host(job: HostJob, host: HostRecord) -> None:
            await job.installer.shell.run(f"{host.handover.finish}\nrm -f {scripts.ROLLBACK} {scripts.TOUCHED}")

        self._with_api(in_cluster)
        self._on_hosts(self.record.hosts, on_host)

    def _host(self, name: str = "") -> HostConversion:
        return HostConversion(self.build, self.record, name or self.step.host, self.save)

    def _with_api(self, work: Callable[[Api], Awaitable[T]]) -> T:
        return call_api(self.run, direct_connection(self.build.layout), work)

    async def _remove_labels(self, api: Api) -> None:
        for host in self.record.hosts:
            await kube_proxy.label(api, host.name, is_moorages=False)

    def _on_hosts(self, hosts: Iterable[HostRecord], work: Callable[[HostJob, HostRecord], Awaitable[None]]) -> None:
        """Work on all of them, and then raise the first failure."""
        jobs, failures = {job.node.name: job for job in self.build.jobs}, list[Outcome]()

        async def on_all() -> None:
            slots = asyncio.Semaphore(MAX_AT_ONCE)

            async def on_one(host: HostRecord) -> None:
                async with slots:
                    try:
                        await work(jobs[host.name], host)
                    except Outcome as outcome:
                        outcome.message = f"{host.name}: {outcome.message}"
                        failures.append(outcome)

            await asyncio.gather(*map(on_one, hosts))

        self.build.call(on_all)
        if failures:
            raise failures[0]
