"""A pod's pages."""

from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django.http import Http404, HttpRequest, HttpResponse
from django.utils.decorators import method_decorator

from clusters.kubectl.rights import Acting, Refused
from console.core.formats import yaml
from console.core.http.attachments import attachment
from console.core.models import Verb
from console.core.pages.base import KindPage
from console.core.pages.frame import topic, trail
from console.core.pages.styles import with_inline_styles

from . import calls, rows
from .places import TAB, Place

TABS = {"": "Overview", "log": "Log", "terminal": "Terminal", "yaml": "YAML"}
DOWNLOAD_BYTES = 20 << 20


class InNamespace(KindPage):
    """About one Kubernetes object, below the page of a cluster or of a project's namespace."""

    @cached_property
    def place(self) -> Place:
        place = Place.of(self.object)
        if place.namespace not in ("", self.kwargs["namespace"]):
            raise Http404("This belongs to another namespace.")
        return place

    def acting(self, verb: Verb) -> Acting:
        return self.place.acting(self.user, self.kwargs["namespace"], verb)

    @cached_property
    def viewing(self) -> Acting:
        return self.acting("view")

    def target(self, plural: str, *below: str, **query: Any) -> bytes:
        return calls.target(plural, self.kwargs["namespace"], self.kwargs["item"], *below, **query)


class PodPage(InNamespace):
    tab = ""

    def get_template_names(self) -> list[str]:
        return [f"site/workloads/pod_{self.tab or 'overview'}.html"]

    def details(self, pod: rows.Pod) -> dict[str, Any]:
        namespace, about = pod.meta["namespace"], {"fieldSelector": f"involvedObject.uid={pod.meta['uid']}"}
        node_name = pod.obj["spec"].get("nodeName")
        return {
            "shown": rows.events(calls.lists(self.viewing, namespace, {"events": about})["events"].items),
            "node": self.place.cluster.nodes.for_user(self.user).filter(name=node_name).first(),
            "owners": sorted(pod.owners),
            "topics": [topic(self.object)],
        }

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        namespace, name = self.kwargs["namespace"], self.kwargs["item"]
        context: dict[str, Any] = {}
        try:
            pod = rows.Pod.of(calls.get(self.viewing, self.target("pods")))
            context = {"pod": pod, **self.details(pod)}
        except Refused as refused:
            context["refusal"] = "This pod is gone, or never was." if refused.code == 404 else str(refused)
        offered = TABS.keys() - ["terminal"] * (not self.place.may_change(self.user, namespace))
        pods = self.object.url(TAB, show="pods", **({} if self.place.namespace else {"namespace": namespace}))
        return super().get_context_data(
            name=name,
            place=self.place,
            trail=[*trail(self.kind, self.object.parent, self.object), ("Pods", pods)],
            tabs=[
                {"title": title, "url": self.place.url("pods", namespace, name, word), "active": word == self.tab}
                for word, title in TABS.items()
                if word in offered
            ],
            **context,
        )


class PodStream(PodPage):
    """The log or the terminal. A websocket fills the page, which is therefore never fetched again."""

    def details(self, pod: rows.Pod) -> dict[str, Any]:
        wanted = self.request.GET.get("container", pod.default_container)
        container = next((each for each in pod.containers if each.name == wanted), pod.containers[-1])
        query = {"container": container.name, **({"previous": "true"} if self.request.GET.get("previous") else {})}
        namespace, name = pod.meta["namespace"], pod.meta["name"]
        download = self.place.url("pods", namespace, name, "log/download")
        return {
            "container": container,
            "previous": "previous" in query,
            "socket": f"/live/pods/{self.place.cluster.pk}/{namespace}/{name}/{self.tab}/?{urlencode(query)}",
            "download": f"{download}{'&' if '?' in download else '?'}{urlencode(query)}",
        }


class PodLog(PodStream):
    tab = "log"


@method_decorator(with_inline_styles, "dispatch")
class PodTerminal(PodStream):
    tab = "terminal"


class PodYaml(PodPage):
    tab = "yaml"

    def details(self, pod: rows.Pod) -> dict[str, Any]:
        meta = {key: value for key, value in pod.meta.items() if key != "managedFields"}
        return {"yaml": yaml.dump({**pod.obj, "metadata": meta})}


class LogDownload(InNamespace):
    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        query = {name: request.GET.get(name) for name in ("container", "previous")}
        try:
            text = calls.read(self.viewing, self.target("pods", "log", limitBytes=DOWNLOAD_BYTES, **query))
        except Refused as refused:
            return HttpResponse(str(refused), "text/plain; charset=utf-8", status=refused.code)
        return attachment(f"{self.kwargs['item']}.log", text, "text/plain; charset=utf-8")
