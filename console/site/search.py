"""Finds objects of every kind, and the console's own pages."""

from typing import Any

from django.db.models import Q

from console.core import kinds, selectors
from console.core.models import NOTHING, Resource, ResourceQuerySet, User
from console.core.pages.base import Page
from console.core.pages.navigation import navigation
from nodes.models.nodes import DESCRIBED, Node

from . import mentions
from .mentions import Mention

LONGEST_QUERY, MOST_WORDS = 253, 6
MOST_SUGGESTED, MOST_EACH = 12, 20
TEXT_COLUMNS = {"name", "display_name", "description", "external_id", "address", "internal_address", "namespace"}
LABEL_COLUMNS = {"labels", "node_labels"}
PAGES = [
    {"title": "Overview", "url": "/", "icon": "layout-dashboard"},
    {"title": "Attention", "url": "/attention/", "icon": "alert-triangle"},
    {"title": "Events", "url": "/events/", "icon": "history"},
    {"title": "Import", "url": "/import/", "icon": "file-import"},
]


def find(user: User, query: str, most_each: int) -> list[Mention]:
    """Every word must match."""
    # A slash parts a parent from a name, except in a label's key.
    parts = (part for word in query.split() for part in ([word] if "=" in word else word.split("/")))
    if not (words := list(filter(None, parts))[:MOST_WORDS]):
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
    return rows.filter(in_index).union(rows.filter(DESCRIBED, anywhere).exclude(in_index), all=True)


def _matching(model: type[Resource], words: list[str], searched: set[str]) -> Q:
    columns = {field.name for field in model._meta.fields if not field.is_relation}
    # Beside other words, one may say which kind is meant, or below which parent.
    qualifies = len(words) > 1
    texts = [*(columns & searched), *[f"{model.parent_field}__name"] * (qualifies and bool(model.parent_field))]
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
        query, is_short = self.request.GET.get("q", "")[:LONGEST_QUERY].strip(), "suggest" in self.request.GET
        found = find(self.user, query, MOST_SUGGESTED if is_short else MOST_EACH)
        hits = found[:MOST_SUGGESTED] if is_short else found
        pages = (*PAGES, *navigation(self.request)["navigation"]())
        return super().get_context_data(
            query=query,
            is_short=is_short,
            hits=hits,
            pages=[page for page in pages if query.lower() in page["title"].lower()],
            rest=sum({each.kind.plural: each.among for each in found}.values()) - len(hits),
        )
