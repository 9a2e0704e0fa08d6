"""The registry of resources. Registering a kind gives it API routes, pages and a place in the contract test."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

from django.utils.module_loading import autodiscover_modules
from django.views import View

from .models import Reconciled, Resource, User


@dataclass(frozen=True)
class Panel:
    """A part of an object's overview. A higher layer adds its own to a lower layer's page."""

    template: str
    context: Callable[[User, Any], dict[str, Any]] = lambda user, obj: {}
    order: int = 0
    #: Across the whole page, in the wide column, or in the narrow one with the conditions.
    place: Literal["top", "main", "side"] = "main"


@dataclass(frozen=True)
class Kind:
    model: type[Resource]
    #: Its `ResourceViewSet`. The API and the forms are layers above this registry, which cannot name their types.
    api: type[Any]
    #: Picks the form for an object, for pages and admin alike. None where nothing can be edited.
    form: Callable[[Any], type[Any]] | None
    icon: str
    #: Says what the kind is for, above its list and when that is empty.
    about: str
    #: The headings of the cells in the kind's row template, after name and state.
    columns: tuple[str, ...]
    #: The sidebar's section and the place in it. None keeps the kind to its parent's tabs.
    menu: tuple[str, int] | None = None
    #: For a kind that is reached through another's pages: the sidebar's entry that its own pages mark.
    reached_through: str = ""
    #: For a kind with a parent: a read-only list of them all.
    api_across_parents: type[Any] | None = None
    #: A template with more buttons for the top of an object's page.
    actions: str = ""
    #: Views below an object's page, by the last word of their path.
    pages: dict[str, type[View[Any]]] = field(default_factory=dict)
    #: Those of `pages` that are tabs, with their titles.
    tabs: tuple[tuple[str, str], ...] = ()
    #: The one of them that stands before the tabs of its parts.
    leading_tab: str = ""
    #: For a kind with a parent: its place among the parent's tabs.
    tab_order: int = 0
    list_page: type[View[Any]] | None = None
    create_page: type[View[Any]] | None = None
    #: Views below the list, at `_word/`.
    list_pages: dict[str, type[View[Any]]] = field(default_factory=dict)
    #: A template with the buttons that act on the ticked rows of a list.
    selection: str = "components/selection.html"
    #: Their views, beside label, retry and delete. All are at `/PLURAL/_word/`, since a selection can span parents.
    selection_pages: dict[str, type[View[Any]]] = field(default_factory=dict)
    panels: list[Panel] = field(default_factory=list)

    @property
    def title(self) -> str:
        return str(self.model._meta.verbose_name_plural).capitalize()

    @property
    def can_create(self) -> bool:
        return hasattr(self.api, "create")

    @property
    def is_editable(self) -> bool:
        return self.form is not None

    @property
    def is_reconciled(self) -> bool:
        return issubclass(self.model, Reconciled)

    @property
    def noun(self) -> str:
        return self.model.noun()

    @property
    def plural(self) -> str:
        return self.model.plural

    @property
    def children(self) -> list["Kind"]:
        found = [kind for kind in by_plural().values() if kind.model.parent_model() is self.model]
        return sorted(found, key=lambda kind: (kind.tab_order, not kind.can_create, kind.title))


_kinds: dict[str, Kind] = {}


def register(kind: Kind) -> Kind:
    _kinds[kind.plural] = kind
    return kind


def amend(model: type[Resource], **changes: Any) -> None:
    """Starts from the kind as it is now, since another layer may have added to it."""
    register(replace(_kinds[model.plural], **changes))


def add_panel(model: type[Resource], panel: Panel) -> None:
    _kinds[model.plural].panels.append(panel)


def add_tab(model: type[Resource], word: str, title: str, view: type[View[Any]], *, leads: bool = False) -> None:
    """For a higher layer, on a lower layer's kind."""
    kind = _kinds[model.plural]
    kind.pages[word] = view
    amend(model, tabs=((word, title), *kind.tabs), leading_tab=word if leads else kind.leading_tab)


@cache
def by_plural() -> dict[str, Kind]:
    autodiscover_modules("resources")
    return _kinds


def of(model: type[Resource]) -> Kind:
    return by_plural()[model.plural]
