from django.urls import URLPattern, path

from console.core import kinds
from console.core.routes import base_of

from .api import ApplyView, ExportView
from .pages import ExportPage, ImportPage
from .sheet.views import SheetView


def api_routes() -> list[URLPattern]:
    exports = (path(_export_path(kind), ExportView.as_view(model=kind.model)) for kind in kinds.by_plural().values())
    return [path("apply/", ApplyView.as_view()), path("hosts/_import/", SheetView.as_view()), *exports]


def page_routes() -> list[URLPattern]:
    exports = (path(_export_path(kind), ExportPage.as_view(kind=kind)) for kind in kinds.by_plural().values())
    return [path("import/", ImportPage.as_view()), *exports]


def _export_path(kind: kinds.Kind) -> str:
    return f"{base_of(kind)}<name>/export/"
