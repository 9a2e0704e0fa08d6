from clusters.models import Cluster
from clusters.providers.foreign import Foreign
from console.core.forms import ResourceForm
from console.core.models import Change
from console.core.reconcile.run import Run

from . import admission, lifecycle
from .form import ClusterApiForm
from .notes import Notes
from .settings import ENDPOINT


class ClusterApi(Foreign):
    name = Cluster.CLUSTER_API
    title = "Cluster API"
    owns_cluster = True
    lead = "Cluster API builds it from a template or a manifest, on a management cluster that Moorage knows."

    def form(self) -> type[ResourceForm]:
        return ClusterApiForm

    def facts(self, cluster: Cluster) -> list[tuple[str, str]]:
        notes, config = Notes.of(cluster), cluster.cluster_api_config or {}
        facts = {
            "Managed by": config.get("managementCluster", ""),
            "Object": notes.name and f"{notes.namespace}/{notes.name}",
            "Source": config.get(ENDPOINT, "A stored manifest"),
            "Providers": ", ".join(notes.providers),
        }
        return [(title, value) for title, value in facts.items() if value]

    def admit(self, cluster: Cluster, change: Change) -> None:
        self.refuse_engine_fields(cluster, change)
        admission.admit(cluster, change)

    def reconcile(self, cluster: Cluster, run: Run) -> float:
        return lifecycle.reconcile(cluster, run)
