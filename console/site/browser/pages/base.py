"""What the browser's pages share: whose cluster and namespace they are in, and how they show a refusal."""

from collections.abc import Callable
from functools import cached_property
from typing import Any
from urllib.parse import quote

from django.http import Http404, HttpRequest, HttpResponse

from clusters.kubectl.rights import Refused
from console.core.pages.base import ActionPage, KindPage
from console.core.pages.frame import frame, topic, trail
from console.core.values import names
from console.core.values.problems import Conflict
from console.site.browser import discovery, managers, revisions
from console.site.browser.client import Client
from console.site.browser.discovery import Resource
from console.site.workloads.objects import Object
from console.site.workloads.scope import BROWSER, NO_NAMESPACE, WorkloadScope


class BrowserPage(KindPage):
    """A page below a cluster or a project's namespace. Its `content` may raise Refused."""

    #: Whether it is read again every few seconds.
    is_live = False

    @cached_property
    def workload_scope(self) -> WorkloadScope:
        return WorkloadScope.of(self.object)

    @cached_property
    def open_namespaces(self) -> list[str] | None:
        return self.workload_scope.open_namespaces(self.user)

    @cached_property
    def namespace(self) -> str:
        own = self.workload_scope.namespace
        if (named := self.kwargs.get("namespace")) is not None:
            if own not in ("", named):
                raise Http404("This belongs to another namespace.")
            return "" if named == NO_NAMESPACE else str(named)
        return own or self.parameter("namespace").lower() or next(iter(self.open_namespaces or ()), "")

    @cached_property
    def client(self) -> Client:
        if self.namespace and not names.is_dns_label(self.namespace):
            raise Refused(400, f"'{self.namespace[:80]}' is not the name of a namespace.")
        if self.open_namespaces is not None and not self.namespace:
            raise Refused(403, "Only a superuser can see this cluster outside project namespaces.")
        return Client(self.workload_scope, self.user, self.namespace)

    @cached_property
    def resource(self) -> Resource:
        resource = discovery.find(self.client.acting, self.kwargs["resource"])
        if self.workload_scope.namespace and not resource.is_namespaced:
            raise Refused(404, f"{resource.title} belong to the whole cluster, and to no namespace.")
        return resource

    def parameter(self, name: str) -> str:
        return self.request.GET.get(name, "").strip()

    def topics(self) -> list[str]:
        return [topic(self.object)] if self.is_live else []

    def content(self) -> dict[str, Any]:
        raise NotImplementedError

    def surroundings(self) -> dict[str, Any]:
        """The context that the page has even if it is refused."""
        resource = vars(self).get("resource")  # which is not there if finding it was refused
        crumbs = [
            ("Resources", self.object.url(BROWSER)),
            (resource.title if resource else "List", self.list_of_kind()),
        ]
        return {"resource": resource, "trail": [*trail(self.kind, self.object.parent, self.object), *crumbs]}

    def list_url_of(self, resource: str) -> str:
        query = {"namespace": quote(self.namespace)} if self.namespace and not self.workload_scope.namespace else {}
        return str(self.object.url(f"{BROWSER}/{resource}", **query))

    def list_of_kind(self, below: str = "") -> str:
        return self.list_url_of(f"{self.kwargs['resource']}{below}")

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.answer(self.content)

    def answer(self, read: Callable[[], dict[str, Any]]) -> HttpResponse:
        try:
            content = read()
        except Refused as refused:
            content = {"refusal": str(refused), "status": refused.code}
        context = {"workload_scope": self.workload_scope, "namespace": self.namespace, "is_live": self.is_live}
        # A live page takes only a successful answer, and a tab of the cluster is there whatever the cluster says.
        is_wrapped = self.request.headers.get("HX-Request") or (
            "resource" not in self.kwargs and "item" not in self.kwargs
        )
        status = 200 if is_wrapped else content.get("status", 200)
        return self.render_to_response(self.get_context_data(**context | self.surroundings() | content), status=status)


class BrowserTab(BrowserPage):
    tab = BROWSER

    def surroundings(self) -> dict[str, Any]:
        tab = frame(self.user, self.object, self.tab)
        return tab | {"resource": vars(self).get("resource"), "open_namespaces": self.open_namespaces}


class ObjectPage(BrowserPage):
    """A page about one Kubernetes object."""

    tab = ""

    @property
    def name(self) -> str:
        if self.kwargs["item"] in (".", ".."):
            raise Http404("No object has that name.")
        return str(self.kwargs["item"])

    @cached_property
    def obj(self) -> Object:
        if self.resource.is_namespaced != bool(self.namespace):
            raise Refused(404, f"A {self.resource.kind} has {'a' if self.resource.is_namespaced else 'no'} namespace.")
        try:
            found = self.client.get(self.resource, self.name)
        except Refused as refused:
            raise (
                Refused(404, f"This {self.resource.kind} was not found.") if refused.code == 404 else refused
            ) from None
        return {"apiVersion": self.resource.api_version, "kind": self.resource.kind, **found}

    @property
    def api_path(self) -> bytes:
        return self.resource.path(self.namespace, self.name)

    def url(self, below: str = "") -> str:
        return self.workload_scope.url(self.kwargs["resource"], self.namespace, self.name, below)

    def require_shown(self) -> None:
        """A POST names the uid that its page showed, so that it never hits a later object of the same name."""
        if self.request.POST.get("uid") != self.obj["metadata"].get("uid", ""):
            raise Refused(
                409, f"The {self.resource.kind} that this page showed has been deleted, and another has its name."
            )

    def surroundings(self) -> dict[str, Any]:
        return super().surroundings() | {"name": self.name, "own_url": self.url()}

    def header(self) -> dict[str, Any]:
        """The context of `site/browser/object.html`."""
        obj, allowed = self.obj, self.client.allowed(self.resource, ("update", "delete"), self.name)
        tabs = {"": "Overview"}
        if self.resource.name == "pods":
            tabs["log"] = "Log"
            if self.workload_scope.may_change(self.user, self.namespace):
                tabs["terminal"] = "Terminal"
        if self.resource.name in revisions.WITH_HISTORY:
            tabs["history"] = "History"
        tabs |= {"owned": "What it owns", "yaml": "YAML"}
        return {
            "meta": obj["metadata"],
            "edit_url": self.url("edit") if "update" in allowed else "",
            "delete_url": self.url("delete")
            if "delete" in allowed and "deletionTimestamp" not in obj["metadata"]
            else "",
            "manager": managers.of(self.workload_scope, self.user, obj),
            "object_tabs": [
                {"title": title, "url": self.url(tab), "active": tab == self.tab} for tab, title in tabs.items()
            ],
        }


class BrowserAction(ActionPage):
    """A button of a browser's page. It answers a refusal by the cluster as any other conflict."""

    def perform(self) -> None:
        raise NotImplementedError

    def act(self, obj: Any) -> None:
        try:
            self.perform()
        except Refused as refused:
            raise Conflict(str(refused)) from None
