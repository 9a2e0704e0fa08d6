"""Registers the kind NotificationChannel, and the tabs and panels that this app adds to other kinds."""

from clusters.models import Cluster, ClusterTemplate
from console.core.kinds import Kind, Panel, add_panel, add_tab, amend, register
from console.core.models import User
from nodes.inventory.resources import HOSTS
from nodes.models import Node
from tenancy.models import Namespace, Project, ServiceAccount

from . import navigation
from .access.views import AccessTab
from .alerts.notifications import pages as channels
from .alerts.notifications.api import NotificationChannelViewSet
from .alerts.notifications.forms import ChannelForm
from .alerts.notifications.models import NotificationChannel
from .apply.sheet.views import SheetPage
from .browser.pages.helm import ReleasesTab
from .browser.pages.lists import KindsTab
from .hosts.pages import LogsTab, TerminalTab
from .usage.panels import UsageTab
from .workloads import endpoints, scope
from .workloads.tab import WorkloadsTab

register(
    Kind(
        NotificationChannel,
        NotificationChannelViewSet,
        form=lambda channel: ChannelForm,
        icon="bell",
        about="A channel sends attention items to a webhook, a chat or e-mail, when they are raised and cleared.",
        columns=("Type", "Destination", "Last sent"),
        create_page=channels.CreateChannel,
        actions="site/notificationchannel/actions.html",
        pages={"test": channels.SendTest},
        panels=[Panel("site/notificationchannel/details.html", channels.details)],
    )
)
HOSTS.list_pages["import"] = SheetPage
add_tab(Node, "terminal", "Terminal", TerminalTab)
add_tab(Node, "logs", "Logs", LogsTab)
for reached in (Cluster, ClusterTemplate, Project, Namespace, User, ServiceAccount):
    add_tab(reached, "access", "Access", AccessTab)
add_tab(Cluster, "usage", "Usage", UsageTab)
for browsed in (Cluster, Namespace):
    add_tab(browsed, ReleasesTab.tab, "Helm releases", ReleasesTab)
    add_tab(browsed, KindsTab.tab, "Resources", KindsTab)
for model in (Cluster, Node, Namespace):
    add_tab(model, scope.TAB, "Workloads", WorkloadsTab)
    order = -1 if model is Namespace else 25
    add_panel(model, Panel("site/workloads/endpoint_panel.html", endpoints.panel, order=order))
for grouped, groups in navigation.TAB_GROUPS.items():
    amend(grouped, tab_groups=groups)
