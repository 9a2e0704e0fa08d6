from typing import Any

from django.db.models import Count
from django.http import HttpRequest
from django.http.response import HttpResponseBase

from clusters.models import Cluster
from console.core import kinds
from console.core.models import Event, ResourceQuerySet
from console.core.pages.base import Page
from nodes.models import Node
from tenancy.pages.projects import PortalPage, portal

MOST_SHOWN = 8
NEEDS_ATTENTION = ("Failed", "Unavailable", "NotReady", "PoweredOff")


class Overview(Page):
    template_name = "site/overview.html"

    def topics(self) -> list[str]:
        return ["clusters", "nodes", "projects"]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        clusters = Cluster.objects.for_user(self.user).for_display()
        nodes = Node.objects.for_user(self.user).for_display()
        cluster_counts, node_counts = _by_phase(clusters), _by_phase(nodes)
        troubled = [obj for rows in (clusters, nodes) for obj in rows.filter(phase__in=NEEDS_ATTENTION)[:MOST_SHOWN]]
        return super().get_context_data(
            kind=kinds.of(Cluster),
            clusters=clusters[:MOST_SHOWN],
            cluster_total=sum(cluster_counts.values()),
            clusters_ready=cluster_counts.get("Ready", 0) + cluster_counts.get("Updating", 0),
            node_total=sum(node_counts.values()),
            nodes_ready=sum(node_counts.get(phase, 0) for phase in ("Ready", "Cordoned", "Draining", "Drained")),
            troubled=troubled[:MOST_SHOWN],
            troubled_total=sum(
                counts.get(phase, 0) for counts in (cluster_counts, node_counts) for phase in NEEDS_ATTENTION
            ),
            events=Event.objects.for_user(self.user)[:MOST_SHOWN],
            create_url="/clusters/_new/" if Cluster.may_be_created_by(self.user) else "",
            **portal(self.user),
        )


def home(request: HttpRequest) -> HttpResponseBase:
    """The portal is everyone's home page. For an administrator it stands below the clusters."""
    return (Overview if request.user.is_staff else PortalPage).as_view()(request)


def _by_phase(rows: ResourceQuerySet) -> dict[str, int]:
    return dict(rows.order_by().values_list("phase").annotate(Count("pk")))
