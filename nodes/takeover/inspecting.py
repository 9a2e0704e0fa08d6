"""The inspection: reads a cluster and its hosts, and gives the report, the plan and the record. It changes nothing."""

import asyncio
from contextlib import suppress
from functools import partial
from uuid import UUID

from django.conf import settings

from clusters.kube.client import ERRORS, Api, call_api, explain
from clusters.models import Cluster
from clusters.watch import identity
from console.core.outcomes import Outcome
from console.core.reconcile.run import Run
from console.core.values.problems import Invalid
from console.variables import UPSTREAM
from nodes.binaries.releases import Release
from nodes.drain import dry_run
from nodes.engine.components.base import Component
from nodes.engine.install.build import Build
from nodes.engine.topology.keys import ClusterKeys
from nodes.host_paths import Authority
from nodes.models import Node, Takeover
from nodes.releases import sources
from nodes.ssh.shell import Shell
from nodes.values.releases.origin import Origin
from nodes.values.releases.versions import minor_of, version_tuple
from nodes.values.takeover import Report

from . import describing, gathering, request
from .drafting import Drafter
from .inspection import checks, keys
from .inspection.found import Found
from .inspection.survey import API, ETCD
from .readers import READERS, Reader
from .record import Record, direct_connection
from .request import Request

OTHER_TOOLS = {"+k3s": "k3s", "+rke2": "RKE2", "+k0s": "k0s", "-gke.": "GKE", "-eks-": "EKS"}
STAY_IMPORTED = "Moorage takes over clusters of kubeadm, RKE1 and Moorage. Others work as imported clusters."
SOURCE_REMEDY = "Name a releaseSource that has it. The versions stay as they are until the takeover is finished."


class Inspection:
    def __init__(self, cluster: Cluster, takeover: Takeover, run: Run) -> None:
        self.cluster, self.takeover, self.run = cluster, takeover, run
        self.report = Report()
        self.found = Found(Request.model_validate_json(takeover.request), self.report)

    def record(self) -> Record | None:
        """Return None if something blocks the takeover. Each stage needs what the one before has found."""
        try:
            record = self._record()
        except Outcome as outcome:
            self.report.block(outcome.message, "Inspect again once that is put right.")
            return None
        return None if self.report.blockers else record

    def _record(self) -> Record | None:
        found = self.found
        self._gather()
        reader = self._reader()
        if reader is None:
            return None
        checks.run(found)
        reader.check()
        self._refuse_own_nodes()
        cluster_keys = keys.read(found, reader.private_keys(), reader.may_lack)
        source, offered = self._release(reader)
        describing.summarise(found, reader)
        if self.report.blockers or not (cluster_keys and offered):
            return None
        drafter = Drafter(self.cluster, found, reader, cluster_keys)
        record = drafter.record(source, offered)
        if record is None or self.report.blockers:
            return None
        for host in found.hosts:
            host.record.handover = reader.handover(host)
        record.renewed, record.drain = _to_renew(cluster_keys), found.request.drain
        wanted = drafter.components(record)
        self._try_out(record, wanted)
        describing.describe(found, record, wanted)
        return record

    def _gather(self) -> None:
        assert self.cluster.connection
        call_api(self.run, self.cluster.connection, partial(gathering.read_cluster, found=self.found))
        logins = []
        for login in self.found.request.hosts:
            try:
                logins.append(request.node_for(self.cluster, login, self.takeover.trusted))
            except Invalid as invalid:
                self.report.block(invalid.problems[0].message, "Start the takeover again.", login["address"])
        uids = dict(self.cluster.nodes.values_list("name", "uid"))
        self.run.call(lambda: gathering.read_hosts(self.found, logins, uids))

    def _reader(self) -> Reader | None:
        found, version = self.found, self.cluster.running_version
        if tool := next((name for mark, name in OTHER_TOOLS.items() if mark in version), ""):
            self.report.block(f"{tool} built the cluster.", STAY_IMPORTED)
            return None
        for unit, title in ((API, "an API server"), (ETCD, "etcd")):
            if not found.running(unit):
                remedy = "Give the addresses of its control-plane hosts, and those of an external etcd."
                self.report.block(f"None of the hosts that were reached runs {title}.", remedy)
                return None
        reader = next((each for each in (kind(found) for kind in READERS) if each.recognises()), None)
        if reader is None:
            self.report.block("Moorage does not know the tool that built the cluster.", STAY_IMPORTED)
        elif found.request.rke_state and not reader.moves_from_docker:
            self.report.block(f"{reader.name} built the cluster, and not RKE1.", "Leave out cluster.rkestate.")
        return reader

    def _refuse_own_nodes(self) -> None:
        for host in self.found.hosts:
            with suppress(ValueError):
                if Node.objects.filter(pk=UUID(host.record.previous_owner), cluster__custody="").exists():
                    remedy = "Use that record of the cluster, or release it first."
                    self.report.block("This console manages the host already.", remedy, host.name)

    def _release(self, reader: Reader) -> tuple[str, Origin | None]:
        """Return the source's name, which is empty for the console's default, and what it offers."""
        name = self.found.request.release_source or reader.source() or ("" if settings.MOORAGE.releases else UPSTREAM)
        offer = sources.Offer.at(sources.location_named(name) or settings.MOORAGE.releases or UPSTREAM)
        version, etcd = self.found.first(API).version, self.found.first(ETCD).version
        oldest = min((entry.version for entry in offer.catalogue.entries), key=version_tuple)
        if not version or not etcd:
            return name, None
        if version_tuple(version)[:2] < version_tuple(oldest)[:2]:
            remedy = f"Upgrade it with {reader.name} to {minor_of(oldest)} first, one minor version at a time."
            self.report.block(f"The cluster runs Kubernetes {version}, which is older than any on offer.", remedy)
        elif offer.resolve(version) != version or not (offered := offer.origin(version)):
            self.report.block(offer.refusal(version), SOURCE_REMEDY)
        elif offered.is_conda_forge and offered.etcd != etcd:
            self.report.block(f"conda-forge does not have etcd {etcd}.", SOURCE_REMEDY)
        else:
            return name, offered
        return name, None

    def _try_out(self, record: Record, wanted: dict[str, dict[str, Component]]) -> None:
        """Fetch the programs, and make the calls that the conversion will depend on."""
        built, nodes = record.as_built(self.cluster, trusted=self.takeover.trusted)
        build = Build(built, nodes, self.run)
        build.make_plan()
        release: Release = build.etcd_release
        first = self.found.running(ETCD)[0][0].record
        packages = [package for units in wanted.values() for unit in units.values() for package in unit.packages]
        packages.append(release.binary("etcdctl", first.facts.architecture).package)
        hop = next(node for node in nodes if node.name == first.name).unverified_hop

        async def fetch() -> None:
            for package in dict.fromkeys(packages):
                await package.obtain(build.cache)

        async def check() -> None:
            with Shell(hop) as shell:
                if members := await gathering.read_members(self.found, shell, release):
                    checks.etcd_members(self.found, members)
            await asyncio.gather(*(self._reach(build, host.name) for host in build.layout.control_planes))

        try:
            self.run.call(fetch)
        except Outcome as outcome:
            return self.report.block(f"The cluster's programs cannot be fetched. {outcome.message}", SOURCE_REMEDY)
        self.run.call(check)
        self._rehearse_drains(record, nodes)

    async def _reach(self, build: Build, name: str) -> None:
        connection = direct_connection(build.layout, name)
        try:
            async with Api(connection) as api:
                uid, failing = await identity.read(api), await api.failing_checks()
        except ERRORS as error:
            remedy = "Let the console reach port 6443 at the host's SSH address, or give a bastion."
            return self.report.block(f"Its API server cannot be used. {explain(error, connection)[1]}", remedy, name)
        if uid != self.cluster.identity:
            self.report.block("Its API server belongs to another cluster.", "Give this cluster's hosts.", name)
        elif failing:
            self.report.block(f"Its API server fails its checks: {', '.join(failing[:8])}.", "Repair it first.", name)

    def _rehearse_drains(self, record: Record, nodes: list[Node]) -> None:
        drained = [node for node in nodes if node.worker and record.host(node.name).handover.needs_drain]
        batches = [{node.name: record.drain_options(node)} for node in drained]
        assert self.cluster.connection
        for blocker in call_api(self.run, self.cluster.connection, lambda api: dry_run.find_blockers(api, batches)):
            remedy = (
                "Give it another replica." if blocker.budget else "Remove it, or allow that in the drain's options."
            )
            self.report.block(f"{blocker.pod} would block the drain. {blocker.cause}", remedy, blocker.node)


def _to_renew(cluster_keys: ClusterKeys) -> list[Authority]:
    """An authority that etcd shares would let every client of the API in to etcd."""
    shared = cluster_keys.authorities["kubernetes"]
    return [
        name
        for name, pair in cluster_keys.authorities.items()
        if name != "kubernetes" and (pair == shared or not pair.key)
    ]
