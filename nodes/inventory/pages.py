"""The list pages and panels of the inventory."""

from itertools import groupby
from typing import Any

from console.core import kinds
from console.core.forms import ResourceForm
from console.core.models import Resource, User
from console.core.pages.reading import ListPage
from console.core.pages.writing import CreatePage
from console.core.resource.lookup import Scope
from nodes.drivers.base import TOO_FEW_HOSTS
from nodes.models import Node

from .models import Group, Host, HostCluster, Location
from .models.base import DOWN, FREE, IN_USE
from .models.places import WithHosts

MAX_HOSTS = 500
MAX_WAITING = 10


class SiteList(ListPage):
    """The four lists are tabs of each other, which keeps the sidebar short."""

    def get_template_names(self) -> list[str]:
        return ["inventory/list.html"]

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        query, filters = self.request.GET, self.kind.api.filterset_class.base_filters
        places = [(name, query[name]) for name in ("location", "hostCluster") if name in filters and query.get(name)]
        waiting = Node.objects.for_user(self.user).filter(
            conditions__contains=[{"reason": TOO_FEW_HOSTS}], deleted_at=None
        )
        return super().get_context_data(**context) | {
            "siblings": [kinds.of(model) for model in (Location, Host, HostCluster, Group)],
            "places": places,
            "waiting_nodes": waiting.for_display().order_by("cluster__name", "name")[:MAX_WAITING],
        }


class CreateHost(CreatePage):
    """Preselects the location or host cluster whose page linked here."""

    def make_form(self, obj: Resource, data: Any = None) -> ResourceForm:
        form, query = super().make_form(obj, data), self.request.GET
        if matches := Scope.of(self.request, HostCluster, {}).find([query.get("hostCluster", "")[:63]]):
            [cluster] = matches.values()
            form.initial.update(host_cluster=cluster.name, location=cluster.location.name)
        elif "location" in query:
            form.initial["location"] = query["location"]
        return form


def hosts_in(user: User, place: WithHosts) -> dict[str, Any]:
    hosts = place.hosts.for_user(user).for_display().order_by("host_cluster__name", "name")[:MAX_HOSTS]
    return {
        "racks": [(cluster, list(members)) for cluster, members in groupby(hosts, lambda host: host.host_cluster)],
        "hidden_count": max(0, place.host_count - MAX_HOSTS),
        "figures": [(phase, place.host_counts.get(phase, 0)) for phase in (FREE, IN_USE, DOWN)],
        "templates": place.templates.for_user(user),
    }


def host_of(user: User, node: Node) -> dict[str, Any]:
    return {"lent_host": Host.objects.for_user(user).for_display().filter(node=node).first()}
