"""In which order objects are written, so that each finds what it names."""

from collections.abc import Sequence

from clusters.edge.models import Community, EdgeCluster
from clusters.models import Cluster
from console.core.models import IdentityProvider, Resource, Tenant, User
from console.site.alerts.notifications.models import NotificationChannel
from console.site.apply.documents import Document
from nodes.inventory.models import Group, Host, HostCluster, Location
from nodes.models import AddOn, CloudCredential, EtcdCluster, Node, NodeDriver, NodePool, NodeTemplate
from tenancy.models import App, ChartGroup, ConfigMap, ImageNamespace, Namespace, Platform, Project

#: The kinds that say how things should be. The others record something that was done, and come last.
DECLARED: tuple[type[Resource], ...] = (
    *(NodeDriver, Tenant, IdentityProvider, User, Platform, ConfigMap),
    *(NotificationChannel, CloudCredential, Location, Group, HostCluster, Host, NodeTemplate),
    *(Cluster, EtcdCluster, NodePool, Node, AddOn, EdgeCluster, Community),
    *(Project, Namespace, ImageNamespace, ChartGroup, App),
)
#: Where an object names another of its own kind.
OWN_KIND: dict[type[Resource], tuple[str, ...]] = {
    Project: ("spec", "parentProjectName"),
    Cluster: ("spec", "clusterApiConfig", "managementCluster"),
}
MAX_STEPS = 40


def arranged(documents: Sequence[Document]) -> list[Document]:
    above = {
        (each.model, each.name): each.stated(*OWN_KIND[each.model]) for each in documents if each.model in OWN_KIND
    }

    def rank(document: Document) -> tuple[int, int]:
        depth, name = 0, document.name
        while depth < MAX_STEPS and (name := above.get((document.model, name), "")):  # a cycle is refused later
            depth += 1
        return DECLARED.index(document.model) if document.model in DECLARED else len(DECLARED), depth

    return sorted(documents, key=rank)
