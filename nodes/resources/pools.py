from clusters.resources import CLUSTERS
from console.core.kinds import Kind, Panel, register
from nodes.api import pools as api
from nodes.forms import pools as forms
from nodes.models import NodePool
from nodes.pages import pools as pages

CLUSTERS.panels.append(Panel("nodes/cluster_nodes.html", pages.nodes_by_pool, order=20))

register(
    Kind(
        NodePool,
        api.NodePoolViewSet,
        form=lambda pool: forms.NodePoolForm,
        icon="stack-2",
        about="A pool keeps a number of like nodes, made from one template.",
        columns=("Roles", "Template", "Nodes ready"),
        pages={"grow": pages.Grow, "shrink": pages.Shrink, "roll": pages.Roll, "stoproll": pages.StopRoll},
        panels=[
            Panel("nodes/nodepool/outdated.html", pages.outdated_nodes, place="top"),
            Panel("nodes/nodepool/nodes.html", pages.nodes_of_pool),
            Panel("nodes/nodepool/details.html", place="side"),
        ],
    )
)
