from typing import Any

from django.urls import URLPattern, path, re_path

from clusters.models import Cluster
from console.core import kinds
from tenancy.models import Namespace

from . import actions, endpoints, objects, pods, sockets
from .scope import TAB

URL_PREFIXES: dict[Any, str] = {
    Cluster: "clusters/(?P<name>[^/]+)",
    Namespace: "projects/(?P<parent>[^/]+)/namespaces/(?P<name>[^/]+)",
}
# These go into a path on the API server, so they must be valid Kubernetes names.
ITEM = "(?P<namespace>[a-z0-9][-a-z0-9]*)/(?P<item>[a-z0-9][-a-z0-9.]*)"
UID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def page_routes() -> list[URLPattern]:
    views: dict[str, Any] = {
        f"pods/{ITEM}": pods.PodPage,
        f"pods/{ITEM}/log": pods.PodLog,
        f"pods/{ITEM}/log/download": pods.LogDownload,
        f"pods/{ITEM}/terminal": pods.PodTerminal,
        f"pods/{ITEM}/yaml": pods.PodYaml,
        f"(?P<plural>{'|'.join(objects.SCALABLE)})/{ITEM}/scale": actions.Scale,
        f"(?P<plural>{'|'.join(objects.RESTARTABLE)})/{ITEM}/restart": actions.Restart,
    }
    return [
        re_path(f"^{prefix}/{TAB}/{route}/$", view.as_view(kind=kinds.of(model)))
        for model, prefix in URL_PREFIXES.items()
        for route, view in views.items()
    ]


def api_routes() -> list[URLPattern]:
    return [
        path("clusters/<name>/publicendpoints/", endpoints.ClusterEndpoints.as_view()),
        path("projects/<parent>/namespaces/<name>/publicendpoints/", endpoints.NamespaceEndpoints.as_view()),
    ]


def socket_routes() -> list[Any]:
    handlers: dict[str, Any] = {"log": sockets.log, "terminal": sockets.terminal}
    return [re_path(f"^live/pods/(?P<cluster>{UID})/{ITEM}/{name}/$", handler) for name, handler in handlers.items()]
