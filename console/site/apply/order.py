"""The order in which documents are written, so that each finds the objects that it refers to."""

from collections.abc import Sequence

from clusters.edge.models import Community, EdgeCluster
from clusters.models import Cluster, ClusterTemplate
from console.core.models import IdentityProvider, Resource, Tenant, User
from console.site.alerts.notifications.models import NotificationChannel
from nodes.inventory.models import Group, Host, HostCluster, Location
from nodes.models import (
    AddOn,
    CloudCredential,
    EtcdCluster,
    KubernetesRelease,
    Node,
    NodeDriver,
    NodePool,
    NodeTemplate,
    ReleaseSource,
)
from tenancy.models import App, ChartGroup, ConfigMap, ImageNamespace, Namespace, Platform, Project, ServiceAccount

from .documents import Document

#: The kinds that declare a desired state, in write order. Other kinds record something that was done, and come last.
DECLARATIVE_KINDS: tuple[type[Resource], ...] = (
    *(
        NodeDriver,
        ReleaseSource,
        KubernetesRelease,
        Tenant,
        IdentityProvider,
        User,
        ServiceAccount,
        Platform,
        ConfigMap,
    ),
    *(NotificationChannel, CloudCredential, Location, Group, HostCluster, Host, NodeTemplate, ClusterTemplate),
    *(Cluster, EtcdCluster, NodePool, Node, AddOn, EdgeCluster, Community),
    *(Project, Namespace, ImageNamespace, ChartGroup, App),
)
#: The path of the field in which an object refers to another of its own kind.
SELF_REFERENCES: dict[type[Resource], tuple[str, ...]] = {
    Project: ("spec", "parentProjectName"),
    Cluster: ("spec", "clusterApiConfig", "managementCluster"),
}
MAX_DEPTH = 40


def sort_documents(documents: Sequence[Document]) -> list[Document]:
    references = {}
    for document in documents:
        if document.model in SELF_REFERENCES:
            references[document.model, document.name] = document.text(*SELF_REFERENCES[document.model])

    def rank(document: Document) -> tuple[int, int]:
        if document.model not in DECLARATIVE_KINDS:
            return len(DECLARATIVE_KINDS), 0
        if document.model is ServiceAccount and document.text("spec", "projectName"):
            return DECLARATIVE_KINDS.index(Project), MAX_DEPTH + 1
        depth, name = 0, document.name
        while depth < MAX_DEPTH and (name := references.get((document.model, name), "")):  # a cycle is refused later
            depth += 1
        return DECLARATIVE_KINDS.index(document.model), depth

    return sorted(documents, key=rank)
