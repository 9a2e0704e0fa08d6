from typing import Any

from django.urls import URLPattern, path, re_path

from . import endpoints, sockets

# These go into a path on the API server, so they must be valid Kubernetes names.
ITEM = "(?P<namespace>[a-z0-9][-a-z0-9]*)/(?P<item>[a-z0-9][-a-z0-9.]*)"
UID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def api_routes() -> list[URLPattern]:
    return [
        path("clusters/<name>/publicendpoints/", endpoints.ClusterEndpoints.as_view()),
        path("projects/<parent>/namespaces/<name>/publicendpoints/", endpoints.NamespaceEndpoints.as_view()),
    ]


def socket_routes() -> list[Any]:
    handlers: dict[str, Any] = {"log": sockets.log, "terminal": sockets.terminal}
    return [re_path(f"^live/pods/(?P<cluster>{UID})/{ITEM}/{name}/$", handler) for name, handler in handlers.items()]
