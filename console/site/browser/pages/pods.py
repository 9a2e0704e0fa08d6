"""A pod's log and terminal."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.utils.decorators import method_decorator

from clusters.kubectl.rights import Refused
from console.core.http.attachments import attachment
from console.core.pages.base import with_inline_styles
from console.site.browser.discovery import PODS
from console.site.workloads import calls, objects

from .base import ObjectPage

MAX_DOWNLOAD_BYTES = 20 << 20


class PodStream(ObjectPage):
    """A websocket fills it, so it is never refreshed."""

    def get_template_names(self) -> list[str]:
        return [f"site/browser/pod_{self.tab}.html"]

    def content(self) -> dict[str, Any]:
        pod = objects.Pod.of(self.obj)
        requested = self.request.GET.get("container", pod.default_container)
        container = next((container for container in pod.containers if container.name == requested), pod.containers[-1])
        query = {"container": container.name}
        if self.request.GET.get("previous"):
            query["previous"] = "true"
        download, cluster = self.url("log/download"), self.workload_scope.cluster
        return self.header() | {
            "pod": pod,
            "state": pod.state,
            "container": container,
            "previous": "previous" in query,
            "socket": f"/live/pods/{cluster.pk}/{self.namespace}/{self.name}/{self.tab}/?{urlencode(query)}",
            "download": f"{download}{'&' if '?' in download else '?'}{urlencode(query)}",
        }


class PodLog(PodStream):
    tab = "log"


@method_decorator(with_inline_styles, "dispatch")
class PodTerminal(PodStream):
    tab = "terminal"


class LogDownload(ObjectPage):
    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        query = {name: request.GET.get(name) for name in ("container", "previous")}
        path = PODS.path(self.namespace, self.name, "log", limitBytes=MAX_DOWNLOAD_BYTES, **query)
        try:
            text = calls.read(self.client.acting, path)
        except Refused as refused:
            return HttpResponse(str(refused), "text/plain; charset=utf-8", status=refused.code)
        return attachment(f"{self.name}.log", text, "text/plain; charset=utf-8")
