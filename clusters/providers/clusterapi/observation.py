"""Reads what Cluster API reports about a cluster, in v1beta1 or v1beta2, and which providers are installed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from clusters.providers import versions
from console.core.values.conditions import STATUS_VALUES, Condition

from .management import ManagementApi
from .objects import GROUP, POOL_KINDS, Object, Ref, dig, int_at, is_paused, objects_at, text_at
from .state import Machines

#: The Cluster's conditions that are copied to the record, each with its names in v1beta2 and v1beta1.
COPIED_CONDITIONS = {
    "InfrastructureReady": ("InfrastructureReady",),
    "ControlPlaneReady": ("ControlPlaneAvailable", "ControlPlaneReady"),
    "TopologyReconciled": ("TopologyReconciled",),
}
REVISION = "machinedeployment.clusters.x-k8s.io/revision"
TOPOLOGY_ERRORS = ("ReconcileFailed", "InternalError")


@dataclass(frozen=True)
class Observed:
    cluster: Object
    control_plane: Machines | None
    #: The lowest version among the control plane's machines.
    version: str
    pools: dict[str, Machines]

    @property
    def is_initialized(self) -> bool:
        """Whether the API server is up. Readiness needs a pod network, and installing that needs the kubeconfig."""
        status = self.cluster.get("status")
        flags = dig(status, "initialization", "controlPlaneInitialized") or dig(status, "controlPlaneReady")
        return bool(flags) or self._condition("ControlPlaneInitialized").get("status") == "True"

    @property
    def is_paused(self) -> bool:
        return is_paused(self.cluster)

    @property
    def pending_topology(self) -> str | None:
        """Cluster API's words on why the latest topology is not applied, which may be "". None once it is applied."""
        reported = self._condition("TopologyReconciled")
        seen = int_at(reported, "observedGeneration")  # v1beta1 has none
        if seen is not None and seen < (int_at(self.cluster, "metadata", "generation") or 0):
            return ""
        return None if reported.get("status") == "True" else text_at(reported, "message")

    @property
    def failure(self) -> str:
        """The message of a terminal error, which only v1beta1 reports."""
        return text_at(self.cluster, "status", "failureMessage")

    def control_plane_runs(self, version: str) -> bool:
        plane = self.control_plane
        if not plane:
            return True
        return (
            plane.is_settled and versions.are_same(self.version, version) and versions.are_same(plane.version, version)
        )

    def conditions(self, redact: Callable[[str], str]) -> Iterator[Condition]:
        for type, names in COPIED_CONDITIONS.items():
            reported = next(filter(None, map(self._condition, names)), None)
            if not reported:
                continue
            status = STATUS_VALUES.get(text_at(reported, "status"))
            reason = redact(text_at(reported, "reason"))[:100]
            message = redact(text_at(reported, "message")) or ("" if status else reason)
            if not status and self._is_progress(type, reported):
                status, reason = None, "InProgress"
            yield Condition(type, status, reason, message)
        progress = "; ".join(f"{name}: {pool.progress}" for name, pool in self.pools.items()) or "There are no pools"
        if all(pool.is_settled for pool in self.pools.values()):
            yield Condition("PoolsReady", True, "Ready", f"{progress}.")
        else:
            yield Condition("PoolsReady", None, "InProgress", f"{progress}.")

    def _is_progress(self, type: str, reported: Object) -> bool:
        """v1beta2 has no severities. Its conditions start as False, and the topology's is False during an upgrade."""
        if severity := text_at(reported, "severity"):
            return severity == "Info"
        if type == "TopologyReconciled":
            return reported.get("reason") not in TOPOLOGY_ERRORS
        return not self.is_initialized

    def _condition(self, type: str) -> Object:
        conditions = objects_at(self.cluster, "status", "conditions")
        return next((condition for condition in conditions if condition.get("type") == type), {})


async def observe(api: ManagementApi, cluster: Object) -> Observed:
    ref = Ref.named_by(dig(cluster, "spec", "controlPlaneRef"))
    plane = await api.get(ref) if ref else None
    pools, uids = {}, {}
    for kind, (_, label) in POOL_KINDS.items():
        for pool in await api.find_all(GROUP, kind):
            if text_at(pool, "spec", "clusterName") == cluster["metadata"]["name"]:
                name = text_at(pool, "metadata", "labels", label) or pool["metadata"]["name"]
                pools[name] = _machines(pool, name, kind, text_at(pool, "spec", "template", "spec", "version"))
                uids[name] = pool["metadata"]["uid"]
    machine_sets = await api.find_all(GROUP, "MachineSet")  # after the pools, so that it is no older than they are
    pools = {name: _without_old_revisions(pool, uids[name], machine_sets) for name, pool in pools.items()}
    machines = _machines(plane, ref.name, ref.kind, text_at(plane, "spec", "version")) if ref and plane else None
    return Observed(cluster, machines, text_at(plane, "status", "version")[:100], dict(sorted(pools.items())))


def _machines(obj: Object, name: str, kind: str, version: str) -> Machines:
    status = obj.get("status")
    present, observed = int_at(status, "replicas") or 0, int_at(status, "observedGeneration")
    # Cluster API's own kinds may leave out a count of zero. Other kinds may never report this count.
    uncounted = 0 if kind in ("MachineDeployment", "KubeadmControlPlane") else present
    counts = (int_at(status, "upToDateReplicas"), int_at(status, "updatedReplicas"))
    up_to_date = next((count for count in counts if count is not None), uncounted)
    wanted = int_at(obj, "spec", "replicas")
    return Machines(
        name=name,
        kind=kind,
        version=version[:100],
        wanted=present if wanted is None else wanted,
        present=present,
        ready=int_at(status, "readyReplicas") or 0,
        up_to_date=up_to_date,
        is_observed=observed is None or observed >= obj["metadata"].get("generation", 0),
        is_deleting=bool(obj["metadata"].get("deletionTimestamp")),
    )


def _without_old_revisions(pool: Machines, uid: str, machine_sets: list[Object]) -> Machines:
    """Just after a change, a MachineDeployment still counts the machines of its old MachineSets as up to date."""

    def is_owned(machine_set: Object) -> bool:
        return any(owner.get("uid") == uid for owner in objects_at(machine_set, "metadata", "ownerReferences"))

    def revision(machine_set: Object) -> int:
        text = text_at(machine_set, "metadata", "annotations", REVISION)
        return int(text) if text.isdecimal() and len(text) < 20 else 0

    old_sets = sorted(filter(is_owned, machine_sets), key=revision)[:-1]
    outdated = sum(int_at(machine_set, "status", "replicas") or 0 for machine_set in old_sets)
    return pool.model_copy(update={"up_to_date": min(pool.up_to_date, max(pool.present - outdated, 0))})


class InstalledProvider(NamedTuple):
    type: str
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


async def installed_providers(api: ManagementApi) -> list[InstalledProvider]:
    """Read clusterctl's inventory."""
    providers = []
    for obj in await api.find_all("clusterctl.cluster.x-k8s.io", "Provider", all_namespaces=True):
        providers.append(InstalledProvider(*(text_at(obj, key)[:100] for key in ("type", "providerName", "version"))))
    return sorted(providers)
