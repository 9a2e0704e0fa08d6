from collections.abc import Iterator

from clusters.models import Cluster
from clusters.providers import versions
from console.core.models import Change
from nodes.hosted.provider import HostedDriver, HostedProvider
from nodes.hosted.values import DesiredCluster, ObservedCluster, State, Step

from . import plan
from .api import Aks
from .form import POOLS, AksForm
from .settings import AKSConfig, AzureCredential


class AzureDriver(HostedDriver):
    name = "aks"
    sdk = "azure-mgmt-containerservice"
    credential_schema = AzureCredential
    api = Aks


class AksProvider(HostedProvider[AKSConfig]):
    name = Cluster.AKS
    title = "AKS"
    lead = "Have Azure Kubernetes Service create a cluster in your subscription, or attach an existing one."
    column = "aks_config"
    schema = AKSConfig
    driver = AzureDriver()
    name_rule = (r"[a-zA-Z0-9]([-\w]{0,61}[a-zA-Z0-9])?", "up to 63 letters, digits, hyphens and underscores")

    def form(self) -> type[AksForm]:
        return AksForm

    def describe(self, desired: DesiredCluster[AKSConfig]) -> str:
        return f"the cluster {desired.name} in the resource group {desired.config.resource_group}"

    def plan_creation(self, desired: DesiredCluster[AKSConfig]) -> Step:
        return plan.plan_creation(desired)

    def plan_changes(
        self, desired: DesiredCluster[AKSConfig], observed: ObservedCluster, state: State
    ) -> Iterator[Step]:
        return plan.plan_changes(desired, observed, state)

    def admit_cloud_rules(
        self, desired: DesiredCluster[AKSConfig], before: DesiredCluster[AKSConfig] | None, state: State, change: Change
    ) -> None:
        existing = {pool.name: pool for pool in before.config.node_pools if pool.name in state.pools} if before else {}
        limit = max(desired.version, state.version, key=versions.numbers)
        if "gke" in desired.version:
            change.refuse("kubernetes_version", "That is a version of GKE.")
        for number, pool in enumerate(desired.config.node_pools):
            old = existing.get(pool.name, pool)
            is_edited = old is pool or pool.orchestrator_version != old.orchestrator_version
            running = state.pool_versions.get(pool.name, "") if is_edited else ""
            if error := versions.node_upgrade_error(running, pool.orchestrator_version, limit):
                change.refuse(f"{POOLS}.{number}.orchestratorVersion", error)
            for key, now, was in (
                ("vmSize", pool.vm_size.lower(), old.vm_size.lower()),
                ("osDiskSizeGb", pool.os_disk_size_gb, old.os_disk_size_gb),
            ):
                # In an attached cluster, the old value may be the mistake.
                if now and was and now != was and not desired.config.attach:
                    change.refuse(f"{POOLS}.{number}.{key}", plan.NEEDS_NEW_POOL)

    def lost_by_edit(self, old: Cluster, new: Cluster) -> list[str]:
        old_config, new_config = old.aks_config or {}, new.aks_config or {}
        counts = {pool["name"]: pool.get("count") for pool in new_config.get("nodePools", [])}
        lost = []
        for pool in old_config.get("nodePools", []):
            name, old_count = pool["name"], pool.get("count")
            if name not in counts:
                if not new_config.get("attach"):
                    lost.append(f"the pool {name} with all its machines")
            elif counts[name] is not None and (old_count is None or counts[name] < old_count):
                lost.append(f"all but {counts[name]} of the machines of the pool {name}")
        return lost
