"""The Workloads tab, with its four views."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from django.core.paginator import Paginator
from django.utils import timezone

from clusters.kubectl import hints
from clusters.kubectl.rights import Acting, Refused
from clusters.models import sharing
from console.core.pages.reading import PAGE_SIZE, TabPage
from console.core.values import names

from . import calls, causes, endpoints, rows
from .places import TAB, Place, named_like

VIEWS = {"workloads": "Workloads", "pods": "Pods", "endpoints": "Public endpoints", "events": "Kubernetes events"}
#: Causes are looked for namespace by namespace, and past this many in all of them at once.
MAX_EXPLAINED_NAMESPACES = 5
EVIDENCE = {"pods": {"fieldSelector": "status.phase!=Succeeded"}, "events": {"fieldSelector": "type=Warning"}}


@dataclass(frozen=True)
class Found:
    items: Any
    is_cut_short: bool = False
    can_act: bool = False


class WorkloadsTab(TabPage):
    template_name = "site/workloads/tab.html"
    tab = TAB

    @cached_property
    def place(self) -> Place:
        return Place.of(self.object)

    def given(self, name: str) -> str:
        return self.request.GET.get(name, "").strip()

    @cached_property
    def view(self) -> str:
        return self.given("show") if self.given("show") in VIEWS else "pods" if self.place.node else "workloads"

    @cached_property
    def open_namespaces(self) -> list[str] | None:
        """None where the user is not held to some."""
        if self.place.namespace or self.view == "endpoints" or self.place.cluster.is_open_to(self.user, "change"):
            return None
        return sorted(sharing.namespaces(self.user, self.place.cluster))

    @cached_property
    def namespace(self) -> str:
        return self.place.namespace or self.given("namespace").lower() or next(iter(self.open_namespaces or ()), "")

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        try:
            found, refusal = self._find(), ""
        except Refused as refused:
            found, refusal = Found([]), str(refused)
        page = Paginator(found.items, PAGE_SIZE).get_page(self.request.GET.get("page"))
        return super().get_context_data(
            place=self.place,
            views=VIEWS,
            view=self.view,
            table=f"site/workloads/{self.view}.html",
            page=page,
            shown=endpoints.as_seen(self.place, page) if self.view == "endpoints" else page,
            found=found,
            most_read=calls.MAX_READ,
            refusal=refusal,
            namespace=self.namespace,
            open_namespaces=self.open_namespaces,
            is_filtered=any(map(self.given, ("search", "labelSelector", "namespace"))),
        )

    def _find(self) -> Found:
        if self.namespace and not names.is_dns_label(self.namespace):
            raise Refused(400, f"'{self.namespace[:80]}' is not the name of a namespace.")
        if self.view == "endpoints":
            return self._endpoints()
        if self.open_namespaces == []:
            raise Refused(403, "Only a superuser looks into this cluster, beyond the namespaces of projects.")
        acting = self.place.acting(self.user, self.namespace)
        return {"workloads": self._workloads, "pods": self._pods, "events": self._events}[self.view](acting)

    def _workloads(self, acting: Acting) -> Found:
        queries = {plural: {"labelSelector": self.given("labelSelector")} for plural in rows.KINDS}
        listings = calls.lists(acting, self.namespace, queries | ({"pods": self._on_node} if self.place.node else {}))
        found = [rows.Workload.of(plural, each) for plural in rows.KINDS for each in listings[plural].items]
        if self.place.node:
            found = rows.behind(map(rows.Pod.of, listings["pods"].items), found)
        found = self._with_causes(acting, found)
        is_cut_short = any(each.is_cut_short for each in listings.values())
        return Found(self._matching(found), is_cut_short, self.place.may_change(self.user, self.namespace))

    def _with_causes(self, acting: Acting, found: list[rows.Workload]) -> list[rows.Workload]:
        namespaces = sorted({each.meta["namespace"] for each in found if causes.needs_cause(each)})
        if len(namespaces) > MAX_EXPLAINED_NAMESPACES:
            namespaces = [self.namespace]
        listings = [calls.lists(acting, namespace, EVIDENCE) for namespace in namespaces]
        pods = [rows.Pod.of(pod) for each in listings for pod in each["pods"].items]
        events = [event for each in listings for event in each["events"].items]
        return [self._with_hint(each) for each in causes.explained(found, pods, events, timezone.now())]

    def _with_hint(self, workload: rows.Workload) -> rows.Workload:
        state = workload.state
        if hint := hints.for_refusal(self.place.cluster, workload.meta["namespace"], state.note):
            return replace(workload, state=replace(state, note=f"{hint} Kubernetes says: {state.note}"))
        return workload

    def _pods(self, acting: Acting) -> Found:
        query = {"labelSelector": self.given("labelSelector"), **self._on_node}
        listing = calls.lists(acting, self.namespace, {"pods": query})["pods"]
        return Found(self._matching(map(rows.Pod.of, listing.items)), listing.is_cut_short)

    def _events(self, acting: Acting) -> Found:
        node, text = self.place.node, self.given("search").lower()
        about = f"involvedObject.kind=Node,involvedObject.name={node.name}" if node else ""
        listing = calls.lists(acting, self.namespace, {"events": {"fieldSelector": about}})["events"]
        found = (
            each
            for each in listing.items
            if text in f"{each['involvedObject'].get('name')} {each.get('reason')} {each.get('message')}".lower()
        )
        return Found(rows.events(found), listing.is_cut_short)

    def _endpoints(self) -> Found:
        found = self.place.endpoints().filter(named_like(self.given("search")))
        return Found(found.filter(namespace=self.namespace) if self.namespace else found)

    @property
    def _on_node(self) -> dict[str, str]:
        return {"fieldSelector": f"spec.nodeName={self.place.node.name}"} if self.place.node else {}

    def _matching(self, found: Iterable[rows.Row]) -> list[rows.Row]:
        text = self.given("search").lower()
        matching = (row for row in found if text in f"{row.meta['name']} {row.state.word.lower()}")
        return sorted(matching, key=lambda row: row.rank)
