from typing import Any

from django.db.models import Count, Q
from django.http import HttpRequest
from django.http.response import HttpResponseBase

from clusters.models import Cluster
from console.core import kinds
from console.core.models import Event, User
from console.core.pages.base import Page
from console.site.alerts.models import LIVE_TOPIC, AttentionItem
from console.site.usage import panels
from tenancy.pages.projects import PortalPage, portal_context

from . import node_map, progress

MAX_ROWS = 8
MAX_ATTENTION_ITEMS = 5


class Overview(Page):
    template_name = "site/overview/page.html"

    def topics(self) -> list[str]:
        return ["clusters", "nodes", "projects", "namespaces", "snapshots", "addons", LIVE_TOPIC]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        clusters = Cluster.objects.for_user(self.user)
        nodes = node_map.for_user(self.user)
        return super().get_context_data(
            kind=kinds.of(Cluster),
            clusters=clusters.for_display()[:MAX_ROWS],
            **clusters.aggregate(
                cluster_total=Count("*"), clusters_ready=Count("phase", filter=Q(phase__in=("Ready", "Updating")))
            ),
            node_map=nodes,
            node_total=nodes.count(),
            nodes_ready=nodes.count("Ready", "Cordoned", "Draining", "Drained"),
            progress=progress.for_user(self.user),
            usage=panels.fleet_usage(self.user, self.request.GET.get("range", "")),
            events=Event.objects.for_user(self.user)[:MAX_ROWS],
            create_url="/clusters/_new/" if Cluster.may_be_created_by(self.user) else "",
            **_attention(self.user),
            **portal_context(self.user),
        )


class MembersHome(PortalPage):
    def topics(self) -> list[str]:
        return [*super().topics(), Cluster.plural, LIVE_TOPIC]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        clusters = Cluster.objects.for_user(self.user)
        return {
            **super().get_context_data(),
            **_attention(self.user),
            "kind": kinds.of(Cluster),
            "clusters": clusters.for_display()[:MAX_ROWS],
            "cluster_total": clusters.count(),
            "may_create_clusters": Cluster.may_be_created_by(self.user),
        }


def home(request: HttpRequest) -> HttpResponseBase:
    """Everyone's home page has the portal of their projects. An administrator's or auditor's has the fleet above it."""
    sees_fleet = isinstance(request.user, User) and request.user.sees_whole_tenant
    return (Overview if sees_fleet else MembersHome).as_view()(request)


def _attention(user: User) -> dict[str, Any]:
    items = AttentionItem.objects.open().for_user(user)
    return {"attention": list(items.select_related("tenant")[:MAX_ATTENTION_ITEMS]), "attention_total": items.count()}
