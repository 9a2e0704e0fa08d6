"""The Workloads tab, with its four views."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from django.core.paginator import Paginator
from django.utils import timezone

from clusters.kubectl import hints
from clusters.kubectl.rights import Acting, Refused
from console.core.pages.reading import PAGE_SIZE, TabPage
from console.core.values import names

from . import calls, causes, endpoints, objects, usage
from .scope import TAB, WorkloadScope, name_contains

VIEWS = {"workloads": "Workloads", "pods": "Pods", "endpoints": "Public endpoints", "events": "Kubernetes events"}
#: Pods and events are read for each namespace that needs a cause. Past this many, all namespaces are read at once.
MAX_EXPLAINED_NAMESPACES = 5
CAUSE_QUERIES = {"pods": {"fieldSelector": "status.phase!=Succeeded"}, "events": {"fieldSelector": "type=Warning"}}


@dataclass(frozen=True)
class Content:
    items: Any
    is_truncated: bool = False
    can_change: bool = False
    #: By the uid of a workload. It is empty if the cluster has no metrics.
    used: dict[str, usage.Usage | None] = field(default_factory=dict)


class WorkloadsTab(TabPage):
    template_name = "site/workloads/tab.html"
    tab = TAB

    @cached_property
    def workload_scope(self) -> WorkloadScope:
        return WorkloadScope.of(self.object)

    def parameter(self, name: str) -> str:
        return self.request.GET.get(name, "").strip()

    @cached_property
    def view(self) -> str:
        if self.parameter("show") in VIEWS:
            return self.parameter("show")
        return "pods" if self.workload_scope.node else "workloads"

    @cached_property
    def open_namespaces(self) -> list[str] | None:
        return None if self.view == "endpoints" else self.workload_scope.open_namespaces(self.user)

    @cached_property
    def namespace(self) -> str:
        chosen = self.workload_scope.namespace or self.parameter("namespace").lower()
        return chosen or next(iter(self.open_namespaces or ()), "")

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        try:
            content, refusal = self._read(), ""
        except Refused as refused:
            content, refusal = Content([]), str(refused)
        page = Paginator(content.items, PAGE_SIZE).get_page(self.request.GET.get("page"))
        return super().get_context_data(
            workload_scope=self.workload_scope,
            views=VIEWS,
            view=self.view,
            table=f"site/workloads/{self.view}.html",
            page=page,
            shown=endpoints.with_node_address(self.workload_scope, page) if self.view == "endpoints" else page,
            content=content,
            max_items=calls.MAX_ITEMS,
            refusal=refusal,
            namespace=self.namespace,
            open_namespaces=self.open_namespaces,
            is_filtered=any(map(self.parameter, ("search", "labelSelector", "namespace"))),
        )

    def _read(self) -> Content:
        if self.namespace and not names.is_dns_label(self.namespace):
            raise Refused(400, f"'{self.namespace[:80]}' is not the name of a namespace.")
        if self.view == "endpoints":
            return self._endpoints()
        if self.open_namespaces == []:
            raise Refused(403, "Only a superuser can see this cluster's workloads outside project namespaces.")
        acting = self.workload_scope.acting(self.user, self.namespace).for_reading()
        return {"workloads": self._workloads, "pods": self._pods, "events": self._events}[self.view](acting)

    def _workloads(self, acting: Acting) -> Content:
        queries = {plural: {"labelSelector": self.parameter("labelSelector")} for plural in objects.KINDS}
        if self.workload_scope.node:
            queries["pods"] = self._on_node
        listings = calls.list_many(acting, self.namespace, queries)
        workloads = [objects.Workload.of(plural, obj) for plural in objects.KINDS for obj in listings[plural].items]
        if self.workload_scope.node:
            workloads = objects.owning_workloads(map(objects.Pod.of, listings["pods"].items), workloads)
        workloads = self._with_causes(acting, workloads)
        is_truncated = any(listing.is_truncated for listing in listings.values())
        can_change = self.workload_scope.may_change(self.user, self.namespace)
        pods = usage.read(acting, self.namespace)
        used = {workload.meta["uid"]: usage.of_workload(workload, pods) for workload in workloads} if pods else {}
        return Content(self._matching(workloads), is_truncated, can_change, used)

    def _with_causes(self, acting: Acting, workloads: list[objects.Workload]) -> list[objects.Workload]:
        namespaces = sorted({workload.meta["namespace"] for workload in workloads if causes.needs_cause(workload)})
        if len(namespaces) > MAX_EXPLAINED_NAMESPACES:
            namespaces = [self.namespace]
        listings = [calls.list_many(acting, namespace, CAUSE_QUERIES) for namespace in namespaces]
        pods = [objects.Pod.of(pod) for listing in listings for pod in listing["pods"].items]
        events = [event for listing in listings for event in listing["events"].items]
        return [self._with_hint(workload) for workload in causes.with_causes(workloads, pods, events, timezone.now())]

    def _with_hint(self, workload: objects.Workload) -> objects.Workload:
        state = workload.state
        if hint := hints.for_refusal(self.workload_scope.cluster, workload.meta["namespace"], state.message):
            return replace(workload, state=replace(state, message=f"{hint} Kubernetes says: {state.message}"))
        return workload

    def _pods(self, acting: Acting) -> Content:
        query = {"labelSelector": self.parameter("labelSelector"), **self._on_node}
        listing = calls.list_many(acting, self.namespace, {"pods": query})["pods"]
        return Content(self._matching(map(objects.Pod.of, listing.items)), listing.is_truncated)

    def _events(self, acting: Acting) -> Content:
        node = self.workload_scope.node
        text = self.parameter("search").lower()
        selector = f"involvedObject.kind=Node,involvedObject.name={node.name}" if node else ""
        listing = calls.list_many(acting, self.namespace, {"events": {"fieldSelector": selector}})["events"]
        matching = (
            event
            for event in listing.items
            if text in f"{event['involvedObject'].get('name')} {event.get('reason')} {event.get('message')}".lower()
        )
        return Content(objects.normalize_events(matching), listing.is_truncated)

    def _endpoints(self) -> Content:
        rows = self.workload_scope.endpoints().filter(name_contains(self.parameter("search")))
        return Content(rows.filter(namespace=self.namespace) if self.namespace else rows)

    @property
    def _on_node(self) -> dict[str, str]:
        node = self.workload_scope.node
        return {"fieldSelector": f"spec.nodeName={node.name}"} if node else {}

    def _matching(self, rows: Iterable[objects.Row]) -> list[objects.Row]:
        text = self.parameter("search").lower()
        matching = (row for row in rows if text in f"{row.meta['name']} {row.state.label.lower()}")
        return sorted(matching, key=lambda row: row.rank)
