from collections.abc import Iterator

from clusters.models import Cluster
from console.core.models import Change
from nodes.hosted import versions
from nodes.hosted.driver import HostedDriver
from nodes.hosted.provider import HostedProvider
from nodes.hosted.values import Notes, Seen, Step, Wanted

from . import plan
from .api import Gke
from .credential import GoogleCredential
from .form import GkeForm
from .settings import GKEConfig

MASTER, NODES = "gke_config.updateConfig.masterVersion", "gke_config.updateConfig.nodeVersion"


class GoogleDriver(HostedDriver):
    name = "gke"
    sdk = "google-cloud-container"
    credential_schema = GoogleCredential
    api = Gke


class GkeProvider(HostedProvider[GKEConfig]):
    name = Cluster.GKE
    title = "GKE"
    lead = "Have Google Kubernetes Engine make a cluster in your project, or attach one that is there."
    column = "gke_config"
    schema = GKEConfig
    driver = GoogleDriver()
    name_rule = (r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", "up to 40 small letters, digits and hyphens, with a letter first")

    def form(self) -> type[GkeForm]:
        return GkeForm

    def place(self, wanted: Wanted[GKEConfig]) -> str:
        return f"the cluster {wanted.name} in {wanted.config.project_id}, {wanted.config.zone}"

    def creation(self, wanted: Wanted[GKEConfig]) -> Step:
        return plan.creation(wanted)

    def plan(self, wanted: Wanted[GKEConfig], seen: Seen, notes: Notes) -> Iterator[Step]:
        return plan.plan(wanted, seen, notes)

    def admit_own(
        self, wanted: Wanted[GKEConfig], before: Wanted[GKEConfig] | None, notes: Notes, change: Change
    ) -> None:
        config, update, master = wanted.config, wanted.config.update_config, plan.master_version(wanted)
        first = plan.first_version(wanted)
        running = notes.version or first * ("." in first and not config.attach)  # "latest" says nothing
        field = MASTER if update.master_version else "kubernetes_version"
        is_new = not before or master != plan.master_version(before)
        if wanted.version not in ("", master):
            change.refuse(MASTER, "This differs from kubernetesVersion. Give only one of the two.")
        elif config.enable_alpha_feature and running and versions.is_behind(running, master):
            change.refuse(field, "A cluster with alpha features cannot be upgraded.")
        elif is_new and change.is_sound("kubernetes_version") and (obstacle := versions.obstacle(running, master)):
            change.refuse(field, obstacle)
        is_edited = not before or update.node_version != before.config.update_config.node_version
        pool = notes.pool_versions.get(plan.chosen_pool(config, notes.pools), running)
        limit = max(master, running, key=versions.numbers)
        if obstacle := versions.node_obstacle(pool * is_edited, update.node_version, limit):
            change.refuse(NODES, obstacle)
