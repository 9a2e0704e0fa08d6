"""Finds objects of every kind."""

from collections.abc import Collection
from typing import Any

from django.db.models import Q

from console.core import kinds
from console.core.models import NOTHING, Resource, ResourceQuerySet, User
from console.core.resource import selectors
from console.site import navigation
from console.site.queries import Summary, summarize
from nodes.models.nodes import HAS_DESCRIPTION, Node

MAX_WORDS = 6
TEXT_COLUMNS = {"name", "display_name", "description", "external_id", "namespace"}
TEXT_COLUMNS |= {"address", "internal_address", "fqdn", "issuer", "api_endpoint"}
LABEL_COLUMNS = {"labels", "node_labels"}


def find(user: User, query: str, limit: int, among: Collection[kinds.Kind] | None = None) -> list[Summary]:
    """Returns up to `limit` objects of each kind that match every word of the query."""
    words = []
    for word in query.split():
        # A slash separates a parent from a name, except in a label selector.
        words += [word] if "=" in word else [part for part in word.split("/") if part]
    words = words[:MAX_WORDS]
    if not words:
        return []
    urls = [entry.url for section in navigation.sections() for entry in section.entries]
    places = {url.strip("/"): place for place, url in enumerate(urls)}
    searched = kinds.by_plural().values() if among is None else among
    in_menu_order = sorted(searched, key=lambda kind: places.get(kind.plural, len(urls)))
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
