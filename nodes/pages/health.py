"""The panels and buttons about a host's diagnosis, and the pages of a cluster's operations."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from clusters.models import Cluster
from console.core.models import User
from console.core.pages.base import ActionPage
from console.core.pages.reading import ListPage
from console.core.pages.writing import CreatePage
from console.core.resource import writes
from nodes.engine.operations import actions
from nodes.engine.upgrade.actions import require_built
from nodes.models import HostHealth, Node, Operation
from nodes.models.nodes import HOST_HEALTHY
from nodes.support import bundle
from nodes.values.operations import PATCH
from nodes.values.pool_policy import natural_sort_key

MAX_FAULTY_NODES = 8
MAX_HOSTS = 200
MAX_REPAIRS = 8


def diagnosis(user: User, node: Node) -> dict[str, Any]:
    health = None if node.deleted_at or node.cluster.custody else HostHealth.of(node)
    if not health:
        return {}
    operations = Operation.objects.for_display().filter(cluster=node.cluster_id, at_work=node.name)
    return {"health": health, "repairs": health.repair_history[::-1][:MAX_REPAIRS], "operation": operations.first()}


def attention(user: User, cluster: Cluster) -> dict[str, Any]:
    """The hosts that have a fault, and the operations that have not finished."""
    if not cluster.is_built or cluster.custody or cluster.deleted_at:
        return {}
    faulty = cluster.nodes.filter(conditions__contains=[{"type": HOST_HEALTHY, "status": "False"}], deleted_at=None)
    nodes = list(faulty.for_display().for_lists().order_by("-standing", "name")[: MAX_FAULTY_NODES + 1])
    return {
        "faulty_nodes": nodes[:MAX_FAULTY_NODES],
        "has_more_faulty_nodes": len(nodes) > MAX_FAULTY_NODES,
        "open_operations": Operation.unfinished(cluster).for_display()[:MAX_FAULTY_NODES],
    }


def plan_of_operation(user: User, operation: Operation) -> dict[str, Any]:
    window = operation.cluster.rke.maintenance_window
    is_closed = bool(window and not window.opened_at(timezone.now()))
    return {"plan": operation.plan, "window": window, "window_is_closed": is_closed and not operation.starts_now}


class Operations(ListPage):
    """The cluster's operations, above its hosts' operating systems and pending updates."""

    def get_template_names(self) -> list[str]:
        return ["nodes/operation/list.html"]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        cluster = self.scope.parent
        assert isinstance(cluster, Cluster)
        rows = HostHealth.objects.filter(node__cluster=cluster, node__deleted_at=None).exclude(system={})
        systems = sorted(rows.values_list("node__name", "system"), key=lambda row: natural_sort_key(row[0]))
        hosts = [
            {"name": name, "url": cluster.url(f"nodes/{name}"), "system": HostHealth(system=system).operating_system}
            for name, system in systems[:MAX_HOSTS]
        ]
        window = cluster.rke.maintenance_window if cluster.uses_engine else None
        return super().get_context_data() | {
            "hosts": hosts,
            "hosts_left_out": len(systems[MAX_HOSTS:]),
            "window": window,
        }


class CreateOperation(CreatePage):
    def subject(self) -> Operation:
        operation = super().subject()
        assert isinstance(operation, Operation)
        operation.action = self.request.GET.get("action", "")
        return operation


class OperationButton(ActionPage):
    """A button that starts an operation, and then leads to its page."""

    def start(self, obj: Any) -> Operation:
        raise NotImplementedError

    def act(self, obj: Any) -> None:
        self.started = self.start(obj)

    def destination(self) -> str:
        return self.started.url() if hasattr(self, "started") else super().destination()

    def post(self, request: HttpRequest, **kwargs: str) -> HttpResponse:
        response = super().post(request, **kwargs)
        if hasattr(self, "started") and request.headers.get("HX-Request"):
            response["HX-Redirect"] = self.destination()
        return response


class Reboot(OperationButton):
    def start(self, obj: Node) -> Operation:
        return actions.reboot(self.user, obj)


class PlanPatchRun(OperationButton):
    def start(self, obj: Cluster) -> Operation:
        writes.require_change(self.user, obj)
        require_built(obj)
        return writes.save(self.user, Operation(cluster=obj, action=PATCH))


class ApproveOperation(ActionPage):
    def act(self, obj: Operation) -> None:
        actions.approve(self.user, obj, self.request.POST.get("digest", ""), now="now" in self.request.POST)


class SupportBundle(ActionPage):
    is_repeatable = True

    def act(self, obj: Cluster | Node) -> None:
        self.download = bundle.download(self.user, obj)

    def post(self, request: HttpRequest, **kwargs: str) -> HttpResponse:
        response = super().post(request, **kwargs)
        return getattr(self, "download", response)
