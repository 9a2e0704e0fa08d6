from clusters.models import Cluster
from clusters.resources import CLUSTERS
from console.core.kinds import Kind, Panel, add_tab, register

from . import pages
from .api import CommunityViewSet, EdgeClusterViewSet
from .forms import CommunityForm, EdgeClusterForm
from .models import Community, EdgeCluster

register(
    Kind(
        EdgeCluster,
        EdgeClusterViewSet,
        form=lambda edge_cluster: EdgeClusterForm,
        icon="topology-ring-3",
        about="An edge cluster is a cluster's place in the mesh: its ranges, and the endpoints of its tunnels.",
        columns=("Source", "Ranges", "Endpoints"),
        menu=("Infrastructure", 13),
        list_page=pages.MeshList,
        pages={"token": pages.NewToken, "revoketoken": pages.RevokeToken, "revoke": pages.Revoke},
        panels=[
            Panel("edge/edgecluster/main.html", pages.edge_cluster),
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
        list_page=pages.MeshList,
        panels=[Panel("edge/community/main.html", pages.community), Panel("components/details.html", place="side")],
    )
)
add_tab(Cluster, pages.ClusterTab.tab, "Mesh", pages.ClusterTab)
CLUSTERS.pages.update(link=pages.LinkCluster, marknode=pages.MarkNode)
