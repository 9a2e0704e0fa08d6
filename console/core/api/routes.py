from typing import Any

from rest_framework.routers import SimpleRouter

from .. import kinds
from ..replicas.api import ControlPlaneViewSet
from .audit import AuditViewSet
from .events import EventViewSet


def api_routes() -> list[Any]:
    router = SimpleRouter()
    for plural, kind in kinds.by_plural().items():
        parent = kind.model.parent_model()
        prefix = f"{parent.plural}/(?P<parent>[^/]+)/{plural}" if parent else plural
        router.register(prefix, kind.api, basename=f"api-{plural}")
        if kind.api_across_parents:
            router.register(plural, kind.api_across_parents, basename=f"api-all-{plural}")
    router.register("events", EventViewSet, basename="api-events")
    router.register("audit", AuditViewSet, basename="api-audit")
    router.register("controlplanes", ControlPlaneViewSet, basename="api-controlplanes")
    return router.urls
