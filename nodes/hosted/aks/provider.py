from collections.abc import Iterator

from clusters.models import Cluster
from console.core.models import Change
from nodes.hosted import versions
from nodes.hosted.driver import HostedDriver
from nodes.hosted.provider import HostedProvider
from nodes.hosted.values import Notes, Seen, Step, Wanted

from . import plan
from .api import Aks
from .credential import AzureCredential
from .form import POOLS, AksForm
from .settings import AKSConfig


class AzureDriver(HostedDriver):
    name = "aks"
    sdk = "azure-mgmt-containerservice"
    credential_schema = AzureCredential
    api = Aks


class AksProvider(HostedProvider[AKSConfig]):
    name = Cluster.AKS
    title = "AKS"
    lead = "Have Azure Kubernetes Service make a cluster in your subscription, or attach one that is there."
    column = "aks_config"
    schema = AKSConfig
    driver = AzureDriver()
    name_rule = (r"[a-zA-Z0-9]([-\w]{0,61}[a-zA-Z0-9])?", "up to 63 letters, digits, hyphens and underscores")

    def form(self) -> type[AksForm]:
        return AksForm

    def place(self, wanted: Wanted[AKSConfig]) -> str:
        return f"the cluster {wanted.name} in the resource group {wanted.config.resource_group}"

    def creation(self, wanted: Wanted[AKSConfig]) -> Step:
        return plan.creation(wanted)

    def plan(self, wanted: Wanted[AKSConfig], seen: Seen, notes: Notes) -> Iterator[Step]:
        return plan.plan(wanted, seen, notes)

    def admit_own(
        self, wanted: Wanted[AKSConfig], before: Wanted[AKSConfig] | None, notes: Notes, change: Change
    ) -> None:
        made = {pool.name: pool for pool in before.config.node_pools if pool.name in notes.pools} if before else {}
        limit = max(wanted.version, notes.version, key=versions.numbers)
        if "gke" in wanted.version:
            change.refuse("kubernetes_version", "That is a version of GKE.")
        for number, pool in enumerate(wanted.config.node_pools):
            old = made.get(pool.name, pool)
            is_edited = old is pool or pool.orchestrator_version != old.orchestrator_version
            running = notes.pool_versions.get(pool.name, "") * is_edited
            if obstacle := versions.node_obstacle(running, pool.orchestrator_version, limit):
                change.refuse(f"{POOLS}.{number}.orchestratorVersion", obstacle)
            for key, now, was in (
                ("vmSize", pool.vm_size.lower(), old.vm_size.lower()),
                ("osDiskSizeGb", pool.os_disk_size_gb, old.os_disk_size_gb),
            ):
                # In an attached cluster, the old value may be the mistake.
                if now and was and now != was and not wanted.config.attach:
                    change.refuse(f"{POOLS}.{number}.{key}", plan.NEEDS_NEW_POOL)
