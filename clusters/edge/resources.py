from console.core.kinds import Kind, register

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
    )
)
