"""Which workloads a page covers: those of a cluster, of one node or of one project namespace."""

from dataclasses import dataclass
from urllib.parse import quote

from django.db.models import Q, QuerySet

from clusters.kubectl import rights
from clusters.kubectl.rights import Acting, Refused
from clusters.models import Cluster, PublicEndpoint, sharing
from console.core.models import Resource, User, Verb
from nodes.models import Node
from tenancy.models import Namespace

TAB = "workloads"
BROWSER = "resources"
#: Stands in a URL for the namespace of an object that has none.
NO_NAMESPACE = "-"


@dataclass(frozen=True)
class WorkloadScope:
    cluster: Cluster
    #: The cluster or namespace under whose URL the pages of its objects are.
    page_owner: Resource
    namespace: str = ""
    node: Node | None = None

    @classmethod
    def of(cls, obj: Cluster | Node | Namespace) -> "WorkloadScope":
        if isinstance(obj, Cluster):
            return cls(obj, obj)
        if isinstance(obj, Node):
            return cls(obj.cluster, obj.cluster, node=obj)
        return cls(obj.cluster, obj, obj.namespace)

    def acting(self, user: User, namespace: str, verb: Verb = "view") -> Acting:
        """Returns the identity to call the API server with, or raises Refused."""
        if isinstance(self.page_owner, Namespace) and not self.page_owner.real_uid:
            raise Refused(503, "The namespace is not in the cluster yet.")
        # A node or namespace is loaded without its cluster's secrets.
        cluster = Cluster.objects.for_display().get(pk=self.cluster.pk)
        if not cluster.running_version:
            raise Refused(503, f"The API server of {cluster} has not answered yet.")
        return rights.acting(user, cluster, namespace, verb)

    def may_change(self, user: User, namespace: str) -> bool:
        try:
            acting = self.acting(user, namespace, "change")
        except Refused:
            return False
        return bool(namespace) or acting.administers  # outside a namespace, the console refuses nobody

    def endpoints(self) -> QuerySet[PublicEndpoint]:
        rows = PublicEndpoint.objects.filter(cluster=self.cluster)
        rows = rows.select_related("cluster").defer(*Cluster.slow_columns("cluster"))
        if isinstance(self.page_owner, Namespace):
            # Until Moorage has created the namespace, one of that name may be someone else's.
            return rows.filter(namespace=self.namespace) if self.page_owner.real_uid else rows.none()
        return rows.filter(served_by(self.node.name)) if self.node else rows

    def open_namespaces(self, user: User) -> list[str] | None:
        """The namespaces that the user must choose from, or None if there is no such restriction."""
        if self.namespace or self.cluster.is_accessible_to(user, "change") or sharing.reads_all_of(user, self.cluster):
            return None
        return sorted(sharing.namespaces(user, self.cluster))

    def url(self, resource: str, namespace: str | None, name: str, below: str = "") -> str:
        """The page of an object in the resource browser. `resource` is such as `pods` or `deployments.apps`."""
        words = (BROWSER, resource, namespace or NO_NAMESPACE, quote(name, safe=":"), below)
        return self.page_owner.url("/".join(filter(None, words)))


def served_by(node_name: str) -> Q:
    return Q(node_name=node_name) | Q(source=PublicEndpoint.Source.NODE_PORT)


def name_contains(text: str) -> Q:
    return Q(owner__icontains=text) | Q(hostname__icontains=text)
