from console.core.kinds import Kind, Panel, register

from ..api import nodes as api
from ..models import Node
from ..pages import hosts, scheduling, timeline
from ..pages import nodes as pages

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
