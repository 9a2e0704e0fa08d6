from console.core.kinds import Kind, Panel, register
from nodes.api import nodes as api
from nodes.models import Node
from nodes.pages import hosts, scheduling, timeline
from nodes.pages import nodes as pages

register(
    Kind(
        Node,
        api.NodeViewSet,
        api_across_parents=api.AllNodes,
        form=hosts.form_for,
        create_page=hosts.CreateNode,
        icon="server-2",
        about="The machines of your clusters. Add a pool or a host of your own on a cluster's page.",
        columns=("Cluster", "Roles", "Address", "Version", "CPU", "Memory"),
        menu=("Infrastructure", 11),
        actions="nodes/node/actions.html",
        pages={
            "poweron": pages.PowerOn,
            "poweroff": pages.PowerOff,
            **scheduling.PAGES,
            **hosts.PAGES,
            "timeline": timeline.TimelineTab,
        },
        tabs=(("timeline", "Timeline"),),
        selection="nodes/node/selection.html",
        selection_pages=scheduling.SELECTION_PAGES,
        panels=[Panel("nodes/node/main.html", pages.overview)],
    )
)
