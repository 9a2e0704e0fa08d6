"""What Cluster API reports of a cluster, in v1beta1 or v1beta2."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from console.core.values.conditions import Condition

from . import versions
from .management import Management
from .notes import Machines
from .objects import GROUP, POOL_KINDS, Object, Ref, dig, entries, number, text

#: The conditions that are passed on, each with its names in v1beta2 and v1beta1.
FOLLOWED = {
    "InfrastructureReady": ("InfrastructureReady",),
    "ControlPlaneReady": ("ControlPlaneAvailable", "ControlPlaneReady"),
    "TopologyReconciled": ("TopologyReconciled",),
}


@dataclass(frozen=True)
class Seen:
    cluster: Object
    control_plane: Machines | None
    #: The lowest that a machine of the control plane runs.
    version: str
    pools: dict[str, Machines]

    @property
    def is_initialized(self) -> bool:
        """Not ready: that needs a pod network, which someone may be waiting for a kubeconfig to install."""
        status = self.cluster.get("status")
        flags = dig(status, "initialization", "controlPlaneInitialized") or dig(status, "controlPlaneReady")
        return bool(flags) or self._reported("ControlPlaneInitialized").get("status") == "True"

    @property
    def is_paused(self) -> bool:
        return bool(dig(self.cluster, "spec", "paused"))

    @property
    def failure(self) -> str:
        """Only v1beta1 calls an error final."""
        return text(self.cluster, "status", "failureMessage")

    def control_plane_runs(self, version: str) -> bool:
        plane = self.control_plane
        return not plane or (plane.is_settled and all(versions.are_same(each, version) for each in self._versions))

    def conditions(self, redact: Callable[[str], str]) -> Iterator[Condition]:
        for type, spellings in FOLLOWED.items():
            if found := next(filter(None, map(self._reported, spellings)), None):
                status = {"True": True, "False": False}.get(text(found, "status"))
                reason = redact(text(found, "reason"))[:100]
                message = redact(text(found, "message")) or ("" if status else reason)
                # v1beta2 has no severities, and all is False at first.
                severity = found.get("severity") or ("" if self.is_initialized else "Info")
                is_routine = not status and severity == "Info"
                yield Condition(type, *((None, "InProgress") if is_routine else (status, reason)), message)

    @property
    def _versions(self) -> list[str]:
        return [self.version, self.control_plane.version if self.control_plane else ""]

    def _reported(self, type: str) -> Object:
        return next((each for each in entries(self.cluster, "status", "conditions") if each.get("type") == type), {})


async def observe(management: Management, cluster: Object) -> Seen:
    ref = Ref.named_by(dig(cluster, "spec", "controlPlaneRef"))
    plane = await management.get(ref) if ref else None
    pools = {}
    for kind, (_, label) in POOL_KINDS.items():
        for each in await management.find_all(GROUP, kind):
            if text(each, "spec", "clusterName") == cluster["metadata"]["name"]:
                name = text(each, "metadata", "labels", label) or each["metadata"]["name"]
                pools[name] = _machines(each, name, kind, text(each, "spec", "template", "spec", "version"))
    machines = _machines(plane, ref.name, ref.kind, text(plane, "spec", "version")) if ref and plane else None
    return Seen(cluster, machines, text(plane, "status", "version")[:100], dict(sorted(pools.items())))


def _machines(obj: Object, name: str, kind: str, version: str) -> Machines:
    status = obj.get("status")
    present, observed = number(status, "replicas") or 0, number(status, "observedGeneration")
    # Cluster API's own kinds may leave out a count of zero. Others may never count what is up to date.
    uncounted = 0 if kind in ("MachineDeployment", "KubeadmControlPlane") else present
    counts = (number(status, "upToDateReplicas"), number(status, "updatedReplicas"))
    up_to_date = next((each for each in counts if each is not None), uncounted)
    wanted = number(obj, "spec", "replicas")
    return Machines(
        name=name,
        kind=kind,
        version=version[:100],
        wanted=present if wanted is None else wanted,
        present=present,
        ready=number(status, "readyReplicas") or 0,
        up_to_date=up_to_date,
        is_observed=observed is None or observed >= obj["metadata"].get("generation", 0),
    )
