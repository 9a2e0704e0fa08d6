"""Finds objects of every kind, and the console's own pages."""

from typing import Any

from django.db.models import Q

from console.core import kinds
from console.core.models import NOTHING, Resource, ResourceQuerySet, User
from console.core.pages.base import Page
from console.core.pages.navigation import navigation
from console.core.resource import selectors
from nodes.models.nodes import DESCRIBED, Node

from . import mentions
from .mentions import Mention

MAX_QUERY_LENGTH, MAX_WORDS = 253, 6
MAX_SUGGESTED, MAX_EACH = 12, 20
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
]
STAFF_PAGES = [
    {"title": "Audit trail", "url": "/audit/", "icon": "report-analytics"},
    {"title": "Django admin", "url": "/admin/", "icon": "settings"},
]
SUPERUSER_PAGES = [{"title": "Replicas", "url": "/controlplanes/", "icon": "server-cog"}]
PASSWORD_PAGES = [
    {"title": "Change password", "url": "/accounts/password/", "icon": "lock"},
    {"title": "Two-factor sign-in", "url": "/accounts/2fa/", "icon": "shield-lock"},
]


def find(user: User, query: str, most_each: int) -> list[Mention]:
    """Every word must match."""
    # A slash parts a parent from a name, except in a label's key.
    parts = (part for word in query.split() for part in ([word] if "=" in word else word.split("/")))
    if not (words := list(filter(None, parts))[:MAX_WORDS]):
        return []
    in_order = sorted(kinds.by_plural().values(), key=lambda kind: kind.menu[1] if kind.menu else 100)
    sets = (_matches(kind.model.objects.for_user(user).order_by(), words) for kind in in_order)
    return mentions.gather(sets, most_each, words)


def _matches(rows: ResourceQuerySet[Any], words: list[str]) -> ResourceQuerySet[Any]:
    anywhere = _matching(rows.model, words, TEXT_COLUMNS)
    if rows.model is not Node:
        return rows.filter(anywhere)
    # Most nodes are then read from an index alone, which has no room for the long texts.
    in_index = _matching(Node, words, TEXT_COLUMNS - {"display_name", "description"})
    # An own host has only the address that was typed until it has been reached.
    typed = _matching(Node, words, TEXT_COLUMNS, "custom_config__address")
    unreached = rows.filter(~Q(phase="Ready"), typed, address="").exclude(anywhere)
    return rows.filter(in_index).union(rows.filter(DESCRIBED, anywhere).exclude(in_index), unreached, all=True)


def _matching(model: type[Resource], words: list[str], searched: set[str], *lookups: str) -> Q:
    columns = {field.name for field in model._meta.fields if not field.is_relation}
    # Beside other words, one may say which kind is meant, or below which parent.
    qualifies = len(words) > 1
    texts = [
        *(columns & searched),
        *lookups,
        *[f"{model.parent_field}__name"] * (qualifies and bool(model.parent_field)),
    ]
    wanted = Q()
    for word in words:
        if "=" in word:
            wanted &= _labelled(word, columns & LABEL_COLUMNS)
        elif not (qualifies and word.lower() in (model.plural, model.__name__.lower(), *model.noun().split())):
            wanted &= Q(*((f"{column}__icontains", word) for column in texts), _connector=Q.OR)
    return wanted


def _labelled(selector: str, columns: set[str]) -> Q:
    try:
        return Q(*(selectors.parse(selector, column) for column in columns), _connector=Q.OR)
    except ValueError:
        return NOTHING  # it may be only half typed


class SearchPage(Page):
    """With `suggest`, only the short list for the search box."""

    def get_template_names(self) -> list[str]:
        return ["site/search/results.html" if "suggest" in self.request.GET else "site/search/page.html"]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        query, is_short = self.request.GET.get("q", "")[:MAX_QUERY_LENGTH].strip(), "suggest" in self.request.GET
        found = find(self.user, query, MAX_SUGGESTED if is_short else MAX_EACH)
        hits = found[:MAX_SUGGESTED] if is_short else found
        return super().get_context_data(
            query=query,
            is_short=is_short,
            hits=hits,
            pages=[
                page for page in self._pages() if all(word in page["title"].lower() for word in query.lower().split())
            ],
            rest=sum({each.kind.plural: each.among for each in found}.values()) - len(hits),
        )

    def _pages(self) -> list[dict[str, Any]]:
        in_menu = navigation(self.request)["navigation"]()
        pages = [*PAGES, *in_menu]
        if self.user.is_staff:
            behind = (kind for kind in kinds.by_plural().values() if kind.reached_through)
            pages += [{"title": kind.title, "url": f"/{kind.plural}/", "icon": kind.icon} for kind in behind]
            pages += STAFF_PAGES
        if self.user.is_superuser:
            pages += SUPERUSER_PAGES
        if not self.user.identity_provider_id:
            pages += PASSWORD_PAGES
        return pages
