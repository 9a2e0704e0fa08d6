"""The list pages, and the tabs of one object."""

from typing import Any, cast

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

from console.core import kinds
from console.core.formats import yaml
from console.core.models import Event, Resource
from console.core.resource.filters import EventFilter
from console.core.values.conditions import RECONCILED

from .base import KindPage, Page
from .controls import controls
from .frame import frame, topic

PAGE_SIZE = 50


def listing(request: HttpRequest, filters: Any, rows: QuerySet[Any], parent: Resource | None = None) -> dict[str, Any]:
    filtered = filters(request.GET, rows)
    page = Paginator(filtered.qs, PAGE_SIZE).get_page(request.GET.get("page"))
    # Sorting and skipping keys alone is far quicker than doing so with whole rows and their relations.
    keys = list(cast(QuerySet[Any], page.object_list).values_list("pk", flat=True))
    # The filter applies again, since a row may have changed meanwhile. Sorting wide rows is slow to compile.
    unsorted = filtered.qs.filter(pk__in=keys).order_by()
    by_key = {obj.pk: obj for obj in (unsorted.sharing_parent(parent) if parent else unsorted)}
    page.object_list = [by_key[key] for key in keys if key in by_key]
    return {
        "page": page,
        "page_numbers": list(page.paginator.get_elided_page_range(page.number, on_each_side=1, on_ends=1)),
        "search": request.GET.get("search", ""),
        "is_filtered": filtered.form.has_changed(),
        "filter_errors": [error for errors in filtered.errors.values() for error in errors],
    }


class ListPage(KindPage):
    def get_template_names(self) -> list[str]:
        return ["resource/children.html" if self.scope.parent else "resource/list.html"]

    def topics(self) -> list[str]:
        return [topic(self.scope.parent) if self.scope.parent else self.kind.plural]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        parent = self.scope.parent
        has_place = parent or not self.kind.model.parent_field
        create_url = parent.url(f"{self.kind.plural}/_new") if parent else f"/{self.kind.plural}/_new/"
        return super().get_context_data(
            create_url=create_url if has_place and self.kind.can_create and self.scope.may_create() else "",
            selectable=self.scope.rows().for_user(self.user, "change").exists(),
            **listing(self.request, self.kind.api.filterset_class, self.scope.rows().for_lists(), parent),
            **controls(self.request, self.kind, self.scope.rows()),
            **(frame(self.user, parent, self.kind.plural) if parent else {}),
        )


class TabPage(KindPage):
    """A tab of an object's page. Its template extends `resource/frame.html`, and `tab` is its word in `Kind.pages`."""

    tab = ""
    #: Whether the tab is offered only to those who can change the object.
    needs_change = False

    def topics(self) -> list[str]:
        # Changes to a child's siblings are published to their parent, as a pool's nodes are to its cluster.
        return [topic(obj) for obj in (self.object, self.object.parent) if obj]

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(**{**frame(self.user, self.object, self.tab), **context})


class OverviewTab(TabPage):
    template_name = "resource/overview.html"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        context: dict[str, Any] = {}
        panels: dict[str, list[str]] = {"top": [], "main": [], "side": []}
        for panel in sorted(self.kind.panels, key=lambda panel: panel.order):
            panels[panel.place].append(panel.template)
            context |= panel.context(self.user, self.object)
        return super().get_context_data(
            panels=panels,
            # The Reconciled condition is shown as the banner instead.
            conditions=[entry for entry in self.object.conditions if entry["type"] != RECONCILED],
            **context,
        )


class EventsTab(TabPage):
    template_name = "resource/events.html"
    tab = "events"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        events = Event.objects.for_user(self.user).about(self.object)
        return super().get_context_data(**listing(self.request, EventFilter, events))


class YamlTab(TabPage):
    template_name = "resource/yaml.html"
    tab = "yaml"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        serializer: Any = self.kind.api.serializer_class
        return super().get_context_data(yaml=yaml.dump(dict(serializer(self.object).data)))


class EventList(Page):
    template_name = "core/events.html"

    def topics(self) -> list[str]:
        return list(kinds.by_plural())

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        return super().get_context_data(**listing(self.request, EventFilter, Event.objects.for_user(self.user)))
