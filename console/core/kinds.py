"""The registry of resource kinds. Registering a kind gives it API routes, pages and a place in the contract tests."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal

from django.utils.module_loading import autodiscover_modules
from django.views import View

from .models import Reconciled, Resource, User


@dataclass(frozen=True)
class Panel:
    """A card on the Overview tab of an object.

    List a kind's own panels in `Kind.panels`. A higher app adds one to a lower app's kind with `add_panel`.

    The template gets `object`, `user` and whatever `context(user, object)` returns. All panels of a page share one
    template context, so choose distinct keys. `context` runs on every live refresh: keep it to a few queries, and
    filter other objects with `for_user`. For a plain list of facts, extend `components/details.html` and fill its block
    `facts`.
    """

    template: str
    context: Callable[[User, Any], dict[str, Any]] = lambda user, obj: {}
    #: Lower comes first.
    order: int = 0
    #: Across the whole page, in the wide column, or in the narrow one with the conditions.
    place: Literal["top", "main", "side"] = "main"


@dataclass(frozen=True)
class Kind:
    """Everything that the console needs to serve one type of resource: API routes, pages and export.

    To add a kind:

    1. Write its model, a subclass of `TenantResource` (and of `Reconciled` if a worker acts on it), and a migration.
    2. Write a `ResourceSerializer`, a `ResourceViewSet` and a `ResourceForm`, and register a `ResourceAdmin`.
    3. Write `templates/APP_LABEL/MODEL_NAME/row.html`. It extends `components/row.html` and fills the block `cells`
       with one `<td>` for each of `columns`. A row is rendered once for all viewers, so it gets only `object`.
    4. Call `register(Kind(...))` in the app's `resources` module, which is imported automatically. Give
       it a place in `console/site/navigation.py`.
    5. For a `Reconciled` model, call `reconcile.loop.register`, and `resource.deletion.register` if deleting an object
       must remove something outside the database. Do both when the app is ready.
    6. Add an example to `tests/contracts/examples.py`. The contract tests then visit the kind in every role.

    The kind is served at `/PLURAL/` and `/api/v1/PLURAL/`, or below its parent's URL if the model has a `parent_field`.
    `console/core/resources.py` has four small examples.
    """

    model: type[Resource]
    #: The `ResourceViewSet`. The API and the forms import this module, so their types cannot be named here.
    api: type[Any]
    #: Returns the `ResourceForm` class for an object, for pages and admin alike. None if nothing can be edited.
    form: Callable[[Any], type[Any]] | None
    #: An id in static/vendor/tabler-icons/sprite.svg.
    icon: str
    #: One sentence on what the kind is for, shown above its list.
    about: str
    #: The headings of the cells in the kind's row template, after name and state.
    columns: tuple[str, ...]
    #: For a kind with a parent: a `ResourceList` that lists the objects of all parents.
    api_across_parents: type[Any] | None = None
    #: A template with more buttons for the top of an object's page.
    actions: str = ""
    #: The same, for those who cannot change the object.
    viewer_actions: str = ""
    #: Views below an object's page, by the last word of their path.
    pages: dict[str, type[View[Any]]] = field(default_factory=dict)
    #: The `pages` that are tabs, as (path word, title).
    tabs: tuple[tuple[str, str], ...] = ()
    #: For a kind with many tabs: each top tab's title, with the path words and titles of the tabs below it. A tab that
    #: is in no group comes after these.
    tab_groups: dict[str, dict[str, str]] = field(default_factory=dict)
    #: Replacements for the default `ListPage` and `CreatePage`.
    list_page: type[View[Any]] | None = None
    create_page: type[View[Any]] | None = None
    #: Views below the list, at `_word/`.
    list_pages: dict[str, type[View[Any]]] = field(default_factory=dict)
    #: A template with the buttons that act on the selected rows of a list.
    selection: str = "components/selection.html"
    #: Views for those buttons, beyond label, retry and delete. They are at `/PLURAL/_word/`, since a selection can span
    #: parents.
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
        children = [kind for kind in by_plural().values() if kind.model.parent_model() is self.model]
        return sorted(children, key=lambda kind: kind.title)


_kinds: dict[str, Kind] = {}


def register(kind: Kind) -> Kind:
    _kinds[kind.plural] = kind
    return kind


def amend(model: type[Resource], **changes: Any) -> None:
    """Replace fields of a registered kind, and keep what other apps have added to it."""
    register(replace(_kinds[model.plural], **changes))


def add_panel(model: type[Resource], panel: Panel) -> None:
    _kinds[model.plural].panels.append(panel)


def add_tab(model: type[Resource], word: str, title: str, view: type[View[Any]]) -> None:
    """Add a tab to a lower app's kind."""
    kind = _kinds[model.plural]
    kind.pages[word] = view
    amend(model, tabs=((word, title), *kind.tabs))


@cache
def by_plural() -> dict[str, Kind]:
    autodiscover_modules("resources")
    return _kinds


def of(model: type[Resource]) -> Kind:
    return by_plural()[model.plural]
