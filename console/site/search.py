"""Finds objects of every kind, and the console's own pages."""

from typing import Any

from django.db.models import Q

from console.core import kinds
from console.core.models import NOTHING, Resource, ResourceQuerySet, User
from console.core.pages.base import Page
from console.core.pages.navigation import navigation
from console.core.resource import selectors
from nodes.models.nodes import HAS_DESCRIPTION, Node

from .queries import Summary, summarize, total_count

MAX_QUERY_LENGTH = 253
MAX_WORDS = 6
MAX_SUGGESTIONS = 12
MAX_PER_KIND = 20
TEXT_COLUMNS = {"name", "display_name", "description", "external_id", "namespace"}
TEXT_COLUMNS |= {"address", "internal_address", "fqdn", "issuer"}
LABEL_COLUMNS = {"labels", "node_labels"}
PAGES = [
    {"title": "Overview", "url": "/", "icon": "layout-dashboard"},
    {"title": "Attention", "url": "/attention/", "icon": "alert-triangle"},
    {"title": "Events", "url": "/events/", "icon": "history"},
    {"title": "Import", "url": "/import/", "icon": "file-import"},
    {"title": "Usage report", "url": "/projects/_usage/", "icon": "report-analytics"},
    {"title": "API reference", "url": "/api/v1/docs/", "icon": "book"},
    {"title": "Django admin", "url": "/admin/", "icon": "settings"},
]
STAFF_PAGES = [
    {"title": "Audit trail", "url": "/audit/", "icon": "report-analytics"},
]
SUPERUSER_PAGES = [{"title": "Replicas", "url": "/controlplanes/", "icon": "server-cog"}]
PASSWORD_PAGES = [
    {"title": "Change password", "url": "/accounts/password/", "icon": "lock"},
    {"title": "Two-factor sign-in", "url": "/accounts/2fa/", "icon": "shield-lock"},
]


def find(user: User, query: str, limit: int) -> list[Summary]:
    """Returns up to `limit` objects of each kind that match every word of the query."""
    words = []
    for word in query.split():
        # A slash separates a parent from a name, except in a label selector.
        words += [word] if "=" in word else [part for part in word.split("/") if part]
    words = words[:MAX_WORDS]
    if not words:
        return []
    in_menu_order = sorted(kinds.by_plural().values(), key=lambda kind: kind.menu[1] if kind.menu else 100)
    querysets = (_filter(kind.model.objects.for_user(user).order_by(), words) for kind in in_menu_order)
    return summarize(querysets, limit, words)


def _filter(rows: ResourceQuerySet[Any], words: list[str]) -> ResourceQuerySet[Any]:
    anywhere = _match_words(rows.model, words, TEXT_COLUMNS)
    if rows.model is not Node:
        return rows.filter(anywhere)
    # This lets most nodes be found by an index-only scan. The index leaves out the long text columns.
    in_index = _match_words(Node, words, TEXT_COLUMNS - {"display_name", "description"})
    # Until Moorage has connected to a user's own host, its address is only in `custom_config`.
    by_typed_address = _match_words(Node, words, TEXT_COLUMNS, "custom_config__address")
    unreached = rows.filter(~Q(phase="Ready"), by_typed_address, address="").exclude(anywhere)
    return rows.filter(in_index).union(rows.filter(HAS_DESCRIPTION, anywhere).exclude(in_index), unreached, all=True)


def _match_words(model: type[Resource], words: list[str], searched: set[str], *extra_lookups: str) -> Q:
    columns = {field.name for field in model._meta.fields if not field.is_relation}
    lookups = [*(columns & searched), *extra_lookups]
    kind_names = []
    if len(words) > 1:  # then one word may name the kind or the parent
        kind_names = [model.plural, model.__name__.lower(), *model.noun().split()]
        if model.parent_field:
            lookups.append(f"{model.parent_field}__name")
    query = Q()
    for word in words:
        if "=" in word:
            query &= _match_label(word, columns & LABEL_COLUMNS)
        elif word.lower() not in kind_names:
            query &= Q(*((f"{lookup}__icontains", word) for lookup in lookups), _connector=Q.OR)
    return query


def _match_label(selector: str, columns: set[str]) -> Q:
    try:
        return Q(*(selectors.parse(selector, column) for column in columns), _connector=Q.OR)
    except ValueError:
        return NOTHING  # the user may still be typing it


class SearchPage(Page):
    """The search page. With the parameter `suggest`, it renders only the short list for the search box."""

    def get_template_names(self) -> list[str]:
        return ["site/search/results.html" if "suggest" in self.request.GET else "site/search/page.html"]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        query = self.request.GET.get("q", "")[:MAX_QUERY_LENGTH].strip()
        is_short = "suggest" in self.request.GET
        matches = find(self.user, query, MAX_SUGGESTIONS if is_short else MAX_PER_KIND)
        hits = matches[:MAX_SUGGESTIONS] if is_short else matches
        words = query.lower().split()
        pages = [page for page in self._pages() if all(word in page["title"].lower() for word in words)]
        return super().get_context_data(
            query=query, is_short=is_short, hits=hits, pages=pages, hidden_count=total_count(matches) - len(hits)
        )

    def _pages(self) -> list[dict[str, Any]]:
        in_menu = navigation(self.request)["navigation"]()
        pages = [*PAGES, *in_menu]
        if self.user.sees_whole_tenant:
            not_in_menu = (kind for kind in kinds.by_plural().values() if kind.reached_through)
            pages += [{"title": kind.title, "url": f"/{kind.plural}/", "icon": kind.icon} for kind in not_in_menu]
            pages += STAFF_PAGES
        if self.user.is_superuser:
            pages += SUPERUSER_PAGES
        if not self.user.identity_provider_id:
            pages += PASSWORD_PAGES
        return pages
