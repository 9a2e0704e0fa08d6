"""The pages of a pod: overview, log, terminal and YAML."""

from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.decorators import method_decorator

from clusters.kubectl.rights import Acting, Refused
from console.core.formats import yaml
from console.core.http.attachments import attachment
from console.core.models import Verb
from console.core.pages.base import KindPage, with_inline_styles
from console.core.pages.frame import topic, trail

from . import calls, objects
from .scope import TAB, WorkloadScope

TABS = {"": "Overview", "log": "Log", "terminal": "Terminal", "yaml": "YAML"}
MAX_DOWNLOAD_BYTES = 20 << 20


class NamespacedObjectPage(KindPage):
    """A page about one Kubernetes object, below the URL of a cluster or of a project's namespace."""

    @cached_property
    def workload_scope(self) -> WorkloadScope:
        scope = WorkloadScope.of(self.object)
        if scope.namespace not in ("", self.kwargs["namespace"]):
            raise Http404("This belongs to another namespace.")
        return scope

    def acting(self, verb: Verb) -> Acting:
        return self.workload_scope.acting(self.user, self.kwargs["namespace"], verb)

    @cached_property
    def as_viewer(self) -> Acting:
        return self.acting("view")

    def api_path(self, plural: str, *below: str, **query: Any) -> bytes:
        return calls.api_path(plural, self.kwargs["namespace"], self.kwargs["item"], *below, **query)


class PodPage(NamespacedObjectPage):
    tab = ""

    def get_template_names(self) -> list[str]:
        return [f"site/workloads/pod_{self.tab or 'overview'}.html"]

    def details(self, pod: objects.Pod) -> dict[str, Any]:
        query = {"fieldSelector": f"involvedObject.uid={pod.meta['uid']}"}
        events = calls.list_many(self.as_viewer, pod.meta["namespace"], {"events": query})["events"]
        node_name = pod.obj["spec"].get("nodeName")
        return {
            "shown": objects.normalize_events(events.items),
            "node": self.workload_scope.cluster.nodes.for_user(self.user).filter(name=node_name).first(),
            "owners": sorted(pod.owners),
            "topics": [topic(self.object)],
        }

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        namespace, name = self.kwargs["namespace"], self.kwargs["item"]
        context: dict[str, Any] = {}
        try:
            pod = objects.Pod.of(calls.get(self.as_viewer, self.api_path("pods")))
            context = {"pod": pod, **self.details(pod)}
        except Refused as refused:
            context["refusal"] = "This pod was not found." if refused.code == 404 else str(refused)
        scope = self.workload_scope
        tabs = dict(TABS)
        if not scope.may_change(self.user, namespace):
            del tabs["terminal"]
        pods = self.object.url(TAB, show="pods", **({} if scope.namespace else {"namespace": namespace}))
        return super().get_context_data(
            name=name,
            workload_scope=self.workload_scope,
            trail=[*trail(self.kind, self.object.parent, self.object), ("Pods", pods)],
            tabs=[
                {"title": title, "url": scope.url("pods", namespace, name, tab), "active": tab == self.tab}
                for tab, title in tabs.items()
            ],
            **context,
        )


class PodStream(PodPage):
    """The log or terminal page. A websocket fills it, so it is never refreshed."""

    def details(self, pod: objects.Pod) -> dict[str, Any]:
        requested = self.request.GET.get("container", pod.default_container)
        container = next((container for container in pod.containers if container.name == requested), pod.containers[-1])
        query = {"container": container.name}
        if self.request.GET.get("previous"):
            query["previous"] = "true"
        namespace, name = pod.meta["namespace"], pod.meta["name"]
        download = self.workload_scope.url("pods", namespace, name, "log/download")
        return {
            "container": container,
            "previous": "previous" in query,
            "socket": f"/live/pods/{self.workload_scope.cluster.pk}/{namespace}/{name}/{self.tab}/?{urlencode(query)}",
            "download": f"{download}{'&' if '?' in download else '?'}{urlencode(query)}",
        }


class PodLog(PodStream):
    tab = "log"


@method_decorator(with_inline_styles, "dispatch")
class PodTerminal(PodStream):
    tab = "terminal"


class PodYaml(PodPage):
    tab = "yaml"

    def details(self, pod: objects.Pod) -> dict[str, Any]:
        meta = {key: value for key, value in pod.meta.items() if key != "managedFields"}
        return {"yaml": yaml.dump({**pod.obj, "metadata": meta})}


class LogDownload(NamespacedObjectPage):
    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        query = {name: request.GET.get(name) for name in ("container", "previous")}
        try:
            text = calls.read(self.as_viewer, self.api_path("pods", "log", limitBytes=MAX_DOWNLOAD_BYTES, **query))
        except Refused as refused:
            return HttpResponse(str(refused), "text/plain; charset=utf-8", status=refused.code)
        return attachment(f"{self.kwargs['item']}.log", text, "text/plain; charset=utf-8")
