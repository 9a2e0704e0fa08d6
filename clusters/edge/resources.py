from clusters.models import Cluster
from clusters.resources import CLUSTERS
from console.core.kinds import Kind, Panel, add_tab, register

from .api import CommunityViewSet, EdgeClusterViewSet
from .models import Community, EdgeCluster
from .pages import views
from .pages.forms import CommunityForm, EdgeClusterForm

register(
    Kind(
        EdgeCluster,
        EdgeClusterViewSet,
        form=lambda edge_cluster: EdgeClusterForm,
        icon="topology-ring-3",
        about="An edge cluster is a cluster's entry in the mesh: its ranges, and the endpoints of its tunnels.",
        columns=("Source", "Ranges", "Endpoints"),
        list_page=views.MeshList,
        pages={"token": views.NewToken, "revoketoken": views.RevokeToken, "revoke": views.Revoke},
        panels=[
            Panel("edge/edgecluster/main.html", views.edge_cluster_panel),
            Panel("edge/edgecluster/details.html", place="side"),
        ],
    )
)
register(
    Kind(
        Community,
        CommunityViewSet,
        form=lambda community: CommunityForm,
        icon="affiliate",
        about="The endpoints in a community get encrypted tunnels to each other.",
        columns=("Members",),
        list_page=views.MeshList,
        panels=[
            Panel("edge/community/main.html", views.community_panel),
            Panel("components/details.html", place="side"),
        ],
    )
)
add_tab(Cluster, views.ClusterTab.tab, "Mesh", views.ClusterTab)
CLUSTERS.pages.update(link=views.LinkCluster, marknode=views.MarkNode)
