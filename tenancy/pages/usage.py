"""The usage report."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from console.core.http.attachments import attachment
from console.core.models import ResourceQuerySet
from console.core.pages.base import Page
from console.core.pages.reading import listing
from console.core.resource.filters import ResourceFilter
from console.core.resource.lookup import Scope
from tenancy.models import Project
from tenancy.projects import usage


def as_download(rows: ResourceQuerySet[Project]) -> HttpResponse:
    # Excel recognises UTF-8 only by the byte order mark.
    content = usage.as_csv(rows.order_by("tenant__name", "name")).encode("utf-8-sig")
    return attachment("usage.csv", content, "text/csv; charset=utf-8")


class UsagePage(Page):
    template_name = "tenancy/usage.html"

    def topics(self) -> list[str]:
        return [Project.plural]

    def rows(self) -> ResourceQuerySet[Project]:
        return Scope.of(self.request, Project, {}).rows().exclude(clusters={})

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if request.GET.get("format") == "csv":
            return as_download(ResourceFilter(request.GET, self.rows()).qs)
        return super().get(request)

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        context = listing(self.request, ResourceFilter, self.rows())
        return super().get_context_data(lines=list(usage.lines(context["page"])), **context)
