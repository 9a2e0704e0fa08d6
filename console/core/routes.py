"""Builds the API routes and the page routes of every registered kind."""

from typing import Any

from django.urls import URLPattern, path
from rest_framework.routers import SimpleRouter

from . import kinds
from .api.events import EventViewSet
from .audit.api import AuditViewSet
from .ops.backups import ConsoleBackupViewSet
from .ops.replicas.api import ControlPlaneViewSet
from .pages.reading import EventList, EventsTab, ListPage, OverviewTab, YamlTab
from .pages.selection import DeleteSelection, LabelSelection, RetrySelection
from .pages.writing import CreatePage, DeletePage, EditPage, RetryAction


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
    router.register("consolebackups", ConsoleBackupViewSet, basename="api-consolebackups")
    return router.urls


def page_routes() -> list[URLPattern]:
    routes = [path("events/", EventList.as_view())]
    for kind in kinds.by_plural().values():
        routes += [path(route, view.as_view(kind=kind)) for route, view in _views(kind).items()]
    return routes


def base_of(kind: kinds.Kind) -> str:
    parent = kind.model.parent_model()
    return f"{parent.plural}/<parent>/{kind.plural}/" if parent else f"{kind.plural}/"


def _views(kind: kinds.Kind) -> dict[str, Any]:
    base = base_of(kind)
    views: dict[str, Any] = {base: kind.list_page or ListPage}
    if kind.api_across_parents:
        views[f"{kind.plural}/"] = ListPage
    if kind.can_create:
        # No object's name starts with an underscore, so these routes hide none.
        views[f"{base}_new/"] = kind.create_page or CreatePage
    views |= {f"{base}_{word}/": view for word, view in kind.list_pages.items()}
    selection_views = {"label": LabelSelection, "delete": DeleteSelection, **kind.selection_pages}
    object_views = {"events": EventsTab, "yaml": YamlTab, "edit": EditPage, "delete": DeletePage, **kind.pages}
    if kind.is_reconciled:
        object_views["retry"], selection_views["retry"] = RetryAction, RetrySelection
    views |= {f"{kind.plural}/_{word}/": view for word, view in selection_views.items()}
    return (
        views | {f"{base}<name>/": OverviewTab} | {f"{base}<name>/{word}/": view for word, view in object_views.items()}
    )
