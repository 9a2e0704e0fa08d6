from console.core.kinds import Kind, Panel, add_panel, register
from nodes import resources  # noqa: F401  # registers Node, which gets a panel below
from nodes.models import Node

from . import api, forms, pages
from .models import Group, Host, HostCluster, Location

HOST_PANELS = [Panel("inventory/figures.html", pages.hosts_in, place="top"), Panel("inventory/hosts.html")]

register(
    Kind(
        Location,
        api.LocationViewSet,
        form=lambda location: forms.LocationForm,
        icon="map-pin",
        about="A location is a place where your hosts are, such as a data centre or a shop.",
        columns=("Hosts", "Tags"),
        list_page=pages.SiteList,
        panels=[*HOST_PANELS, Panel("inventory/location/details.html", place="side")],
    )
)
HOSTS = register(
    Kind(
        Host,
        api.HostViewSet,
        form=lambda host: forms.HostForm,
        icon="server-2",
        about="Pools borrow these through the driver inventory, and Moorage wipes each when it comes back.",
        columns=("Location", "Address", "Node", "Tags"),
        list_page=pages.SiteList,
        create_page=pages.CreateHost,
        actions="inventory/host/actions.html",
        panels=[Panel("inventory/host/faults.html"), Panel("inventory/host/details.html")],
    )
)
register(
    Kind(
        HostCluster,
        api.HostClusterViewSet,
        form=lambda cluster: forms.HostClusterForm,
        icon="server-cog",
        about="Hosts that may fail together, such as those of a rack. etcd members are spread across these.",
        columns=("Location", "Hosts", "Tags"),
        list_page=pages.SiteList,
        panels=[*HOST_PANELS, Panel("inventory/hostcluster/details.html", place="side")],
    )
)
register(
    Kind(
        Group,
        api.GroupViewSet,
        form=lambda group: forms.GroupForm,
        icon="folders",
        about="A group holds clusters, and gives them the location that their hosts come from.",
        columns=("Location", "Managed by", "Tags"),
        list_page=pages.SiteList,
        panels=[Panel("inventory/group/clusters.html"), Panel("inventory/group/details.html", place="side")],
    )
)
add_panel(Node, Panel("inventory/host/of_node.html", pages.host_of, place="side", order=5))
