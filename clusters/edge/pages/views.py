"""The mesh page, the panels of edge clusters and communities, and a managed cluster's Mesh tab."""

from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from clusters.edge.host import names
from clusters.edge.mesh.graph import Mesh
from clusters.edge.models import Certificate, Community, EdgeCluster
from clusters.edge.pki import credentials
from clusters.edge.values.derived import LABELS, nodes_of, sources
from clusters.edge.values.endpoints import TYPES
from clusters.models import Cluster
from console.core.models import Tenant, User
from console.core.pages.base import ActionPage, KindPage
from console.core.pages.reading import ListPage, TabPage
from console.core.resource import writes
from console.core.values.problems import Conflict

from . import diagram, tunnels

TOPICS = [EdgeCluster.plural, Community.plural]
VIEWS: tuple[tuple[str, str, dict[str, str]], ...] = (
    ("Edge clusters", "/edgeclusters/", {}),
    ("Communities", "/communities/", {}),
    ("Mesh", "/edgeclusters/", {"show": "mesh"}),
)
ROLES = (*TYPES, "")
MAX_ROWS = 100


def tunnel_context(mesh: Mesh, *, community: str = "", cluster: str = "") -> dict[str, Any]:
    """Return the table and the drawing of tunnels. A whole mesh that is small also shows unconnected endpoints."""
    listing = tunnels.list_tunnels(mesh, community=community, cluster=cluster)
    shown = [(owner, endpoint) for owner in mesh.clusters.values() for endpoint in owner.tunnel_endpoints]
    if community or cluster or len(shown) > diagram.MAX_ENDPOINTS:
        relevant = {side.name for tunnel in listing.tunnels for side in tunnel.sides}
        relevant.update(mesh.communities.get(community, ()))
        shown = [(owner, endpoint) for owner, endpoint in shown if endpoint.name in relevant or owner.name == cluster]
    return {"listing": listing, "drawing": diagram.draw(shown, listing.tunnels)}


class MeshList(ListPage):
    """Lists edge clusters or communities, or draws the mesh. The three share one entry in the sidebar."""

    @property
    def shows_mesh(self) -> bool:
        return self.request.GET.get("show") == "mesh" and self.user.sees_whole_tenant

    def get_template_names(self) -> list[str]:
        return ["edge/mesh.html" if self.shows_mesh else "edge/list.html"]

    def topics(self) -> list[str]:
        return TOPICS if self.shows_mesh else super().topics()

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        tenant = self.scope.tenant
        query = {"tenant": tenant.name} if self.scope.tenant_name else {}
        views = [(title, f"{path}?{urlencode(own | query)}".rstrip("?")) for title, path, own in VIEWS]
        if not self.shows_mesh:
            return super().get_context_data() | {"views": views, "view_title": self.kind.title}
        mesh = Mesh.of(tenant.pk)
        chosen = self.request.GET.get("community", "")
        if chosen not in mesh.communities:
            chosen = ""
        with_meshes = EdgeCluster.objects.for_user(self.user).values("tenant")
        return KindPage.get_context_data(
            self,
            views=views,
            view_title="Mesh",
            tenant=tenant,
            other_tenants=Tenant.objects.for_user(self.user).filter(pk__in=with_meshes).exclude(pk=tenant.pk),
            mesh=mesh,
            communities=list(mesh.communities),
            chosen=chosen,
            **tunnel_context(mesh, community=chosen),
        )


def edge_cluster_panel(user: User, obj: EdgeCluster) -> dict[str, Any]:
    certificates = Certificate.objects.filter(edge_cluster=obj)
    mesh = Mesh.of(obj.tenant_id)
    return {
        "topics": [f"{obj.plural}:{obj.pk}", *TOPICS],
        "endpoints": obj.tunnel_endpoints[:MAX_ROWS],
        "communities": Community.objects.for_display().filter(
            tenant=obj.tenant_id, name__in=mesh.communities_of(obj.name) if obj.name in mesh.clusters else ()
        ),
        "certificates": certificates.order_by("-revoked_at", "-id")[:MAX_ROWS],
        "has_valid_certificates": certificates.valid().exists(),
        "server": names.url_for(obj.tenant.name),
        **tunnel_context(mesh, cluster=obj.name),
    }


def community_panel(user: User, obj: Community) -> dict[str, Any]:
    mesh = Mesh.of(obj.tenant_id)
    known = {
        endpoint.name: (owner, endpoint) for owner in mesh.clusters.values() for endpoint in owner.tunnel_endpoints
    }
    return {
        "topics": [f"{obj.plural}:{obj.pk}", *TOPICS],
        "members": [(name, *known.get(name, (None, None))) for name in obj.members[:MAX_ROWS]],
        **tunnel_context(mesh, community=obj.name),
    }


class NewToken(KindPage):
    http_method_names = ["post"]

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        """Show the token in the response, since a redirect would have to carry the secret."""
        try:
            obj = credentials.new_token(self.user, self.object)
        except Conflict as refusal:
            messages.error(request, str(refusal))
            return redirect(self.object)
        server = names.url_for(obj.tenant.name)
        context = {"object": obj, "server": server, "needs_alias": names.PRIVATE_DOMAIN in server}
        return render(request, "edge/edgecluster/token.html", context)


class RevokeToken(ActionPage):
    def act(self, obj: EdgeCluster) -> None:
        credentials.revoke_token(self.user, obj)


class Revoke(ActionPage):
    def act(self, obj: EdgeCluster) -> None:
        credentials.revoke(self.user, obj, self.request.POST.get("serial", ""))


class ClusterTab(TabPage):
    template_name = "edge/cluster_tab.html"
    tab = "mesh"

    def topics(self) -> list[str]:
        return [*super().topics(), *TOPICS]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        linked = EdgeCluster.objects.for_user(self.user).for_display().filter(cluster=self.object).first()
        nodes = sorted(nodes_of(self.object), key=lambda node: node.name)
        unmarked = [node.name for node in nodes if not node.role]
        left_out = set(unmarked[MAX_ROWS:])
        return super().get_context_data(
            linked=linked,
            nodes=[node for node in nodes if node.name not in left_out],
            left_out=len(left_out),
            roles=ROLES,
            labels=list(LABELS.values()),
            **(tunnel_context(Mesh.of(linked.tenant_id), cluster=linked.name) if linked else {}),
        )


class ClusterAction(ActionPage):
    def destination(self) -> str:
        return str(self.object.url(ClusterTab.tab))


class LinkCluster(ClusterAction):
    def act(self, obj: Cluster) -> None:
        writes.require_change(self.user, obj)
        writes.save(self.user, EdgeCluster(tenant=obj.tenant, name=obj.name, cluster=obj))


class MarkNode(ClusterAction):
    def act(self, obj: Cluster) -> None:
        writes.require_change(self.user, obj)
        role = self.request.POST.get("role", "")
        if role not in ROLES:
            raise Conflict(f"Choose {' or '.join(TYPES)}, or neither.")
        for source in sources:
            source.mark(self.user, obj, self.request.POST.get("node", ""), role)
