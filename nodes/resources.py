from clusters.resources import CLUSTERS
from console.core.kinds import Kind, Panel, register

from . import api, forms, pages
from .models import Node, NodeDriver, NodePool, NodeTemplate

CLUSTERS.panels.append(Panel("nodes/cluster_nodes.html", pages.nodes_by_pool, order=20))

register(
    Kind(
        NodePool,
        api.NodePoolViewSet,
        form=lambda pool: forms.NodePoolForm,
        icon="stack-2",
        about="A pool keeps a number of like nodes, made from one template.",
        columns=("Roles", "Template", "Nodes ready"),
        pages={"grow": pages.Grow, "shrink": pages.Shrink},
        panels=[
            Panel("nodes/nodepool/nodes.html", pages.nodes_of_pool),
            Panel("nodes/nodepool/details.html", place="side"),
        ],
    )
)
register(
    Kind(
        Node,
        api.NodeViewSet,
        api_across_parents=api.AllNodes,
        form=lambda node: forms.NodeForm,
        icon="server-2",
        about="The machines of your clusters. Add them through a cluster's node pools.",
        columns=("Cluster", "Roles", "Address", "Version", "CPU", "Memory"),
        menu=("Infrastructure", 11),
        actions="nodes/node/actions.html",
        pages={"poweron": pages.PowerOn, "poweroff": pages.PowerOff},
        panels=[Panel("nodes/node/main.html")],
    )
)
register(
    Kind(
        NodeTemplate,
        api.NodeTemplateViewSet,
        form=lambda template: forms.NodeTemplateForm,
        icon="template",
        about="A template says how a driver should make machines. Pools use it.",
        columns=("Driver", "Description"),
        menu=("Machines", 20),
        panels=[Panel("nodes/nodetemplate/details.html", pages.template_details)],
    )
)
register(
    Kind(
        NodeDriver,
        api.NodeDriverViewSet,
        form=lambda driver: forms.NodeDriverForm,
        icon="plug",
        about="A driver makes and removes machines.",
        columns=("Display name", "Description"),
        menu=("Machines", 21),
        panels=[Panel("nodes/nodedriver/details.html")],
    )
)
