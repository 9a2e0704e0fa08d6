from collections.abc import Iterator
from typing import Any

from clusters.models import Cluster
from clusters.providers import versions
from console.core.forms.settings import SettingsInputs
from console.core.models import Change
from nodes.hosted.forms import HostedForm
from nodes.hosted.provider import HostedDriver, HostedProvider
from nodes.hosted.values import DesiredCluster, ObservedCluster, State, Step

from . import plan
from .api import Gke
from .credential import GoogleCredential
from .settings import GKEConfig, GKEUpdateConfig

MASTER_VERSION = "gke_config.updateConfig.masterVersion"
UPDATES = "Resize and upgrade"


class GoogleDriver(HostedDriver):
    name = "gke"
    sdk = "google-cloud-container"
    credential_schema = GoogleCredential
    api = Gke


class GkeForm(HostedForm):
    provider_name = Cluster.GKE
    without = ("credentialPath", "updateConfig")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.updates = SettingsInputs("gke_config.updateConfig", GKEUpdateConfig, prefix="update")
        self.updates.add_to(self, self.stored.get("updateConfig", {}))
        self.sections = {UPDATES: self.updates.inputs}
        self.open_sections = [UPDATES] if self.stored else []

    def nested_settings(self) -> dict[str, Any]:
        return {"updateConfig": self.updates.read(self)}


class GkeProvider(HostedProvider[GKEConfig]):
    name = Cluster.GKE
    title = "GKE"
    lead = "Have Google Kubernetes Engine create a cluster in your project, or attach an existing one."
    column = "gke_config"
    schema = GKEConfig
    driver = GoogleDriver()
    name_rule = (r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", "up to 40 lower-case letters, digits and hyphens, a letter first")

    def form(self) -> type[GkeForm]:
        return GkeForm

    def describe(self, desired: DesiredCluster[GKEConfig]) -> str:
        return f"the cluster {desired.name} in {desired.config.project_id}, {desired.config.zone}"

    def plan_creation(self, desired: DesiredCluster[GKEConfig]) -> Step:
        return plan.plan_creation(desired)

    def plan_changes(
        self, desired: DesiredCluster[GKEConfig], observed: ObservedCluster, state: State
    ) -> Iterator[Step]:
        return plan.plan_changes(desired, observed, state)

    def admit_cloud_rules(
        self, desired: DesiredCluster[GKEConfig], before: DesiredCluster[GKEConfig] | None, state: State, change: Change
    ) -> None:
        config, update, master = desired.config, desired.config.update_config, plan.master_version(desired)
        running, first = state.version, plan.first_version(desired)
        if not running and not config.attach and "." in first:  # "latest" names no version
            running = first
        field = MASTER_VERSION if update.master_version else "kubernetes_version"
        is_master_edited = not before or master != plan.master_version(before)
        if desired.version not in ("", master):
            change.refuse(MASTER_VERSION, "This differs from kubernetesVersion. Give only one of the two.")
        elif config.enable_alpha_feature and running and versions.is_behind(running, master):
            change.refuse(field, "A cluster with alpha features cannot be upgraded.")
        elif (
            is_master_edited
            and change.is_valid("kubernetes_version")
            and (error := versions.upgrade_error(running, master))
        ):
            change.refuse(field, error)
        is_edited = not before or update.node_version != before.config.update_config.node_version
        pool = state.pool_versions.get(plan.chosen_pool(config, state.pools), running)
        limit = max(master, running, key=versions.numbers)
        if error := versions.node_upgrade_error(pool if is_edited else "", update.node_version, limit):
            change.refuse("gke_config.updateConfig.nodeVersion", error)

    def lost_by_edit(self, old: Cluster, new: Cluster) -> list[str]:
        before, after = old.gke_config or {}, new.gke_config or {}
        pool = f"the pool {after['nodePoolId']}" if after.get("nodePoolId") else "the first pool"
        if any(after.get(key) and after[key] != before.get(key) for key in ("machineType", "diskSizeGb")):
            return [f"the machines of {pool}, which new ones replace"]
        old_count, count = (config.get("updateConfig", {}).get("nodeCount") for config in (before, after))
        if count and count != old_count and count < (old_count or old.node_count):
            return [f"all but {count} of the machines of {pool} in each zone"]
        return []
