"""Finds pages and actions: the console's own, those of one object, and those of an address."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, OuterRef, Q

from clusters.models import Cluster, PublicEndpoint
from console.core import kinds
from console.core.models import Resource, User
from console.core.pages.frame import tabs_of
from console.site import navigation
from console.site.browser.pages.lists import USUAL
from console.site.workloads.scope import BROWSER, TAB
from tenancy.models import Namespace

from . import objects

MAX_LINKS = 8
MAX_OBJECTS = 3
#: A shorter word would begin too many titles.
MIN_PREFIX = 3
PAGE, ACTION, ADDRESS = "page", "action", "address"


@dataclass(frozen=True)
class Link:
    title: str
    url: str
    icon: str
    type: str = PAGE
    #: The object that it belongs to.
    place: str = ""


def of_console(user: User, words: list[str]) -> list[Link]:
    """With no word, it returns only the sidebar's pages."""
    entries = navigation.entries_for(user)
    links = [Link(entry.title, entry.url, entry.icon) for entry in entries]
    if words:
        links += [*_other_pages(user, entries), *_actions(user)]
    return [link for link in links if all(word in link.title.lower() for word in words)]


def _other_pages(user: User, entries: list[navigation.Entry]) -> Iterator[Link]:
    for kind in (kinds.by_plural()[plural] for entry in entries for plural in entry.leads_to):
        yield Link(kind.title, f"/{kind.plural}/", kind.icon)
    yield Link("What I can reach", user.url("access"), "key")
    yield Link("API reference", "/api/v1/docs/", "book")
    yield Link("Django admin", "/admin/", "settings")
    if not user.identity_provider_id:
        yield Link("Change password", "/accounts/password/", "lock", ACTION)
        yield Link("Two-factor sign-in", "/accounts/2fa/", "shield-lock")


def _actions(user: User) -> Iterator[Link]:
    for kind in kinds.by_plural().values():
        if kind.can_create and not kind.model.parent_field and kind.model.may_be_created_by(user):
            yield Link(f"Create {kind.noun}", f"/{kind.plural}/_new/", "plus", ACTION)
            for word, view in kind.list_pages.items():
                if user.is_superuser or (user.is_staff and not getattr(view, "superuser_only", False)):
                    yield Link(
                        f"{word.capitalize()} {kind.title.lower()}", f"/{kind.plural}/_{word}/", "file-import", ACTION
                    )


def of_objects(user: User, words: list[str]) -> list[Link]:
    """Some words name an object, and the others one of its pages or actions: `prod snapshots`, `drain web-1`."""
    links = []
    by_rest: dict[str, dict[str, list[tuple[str, str, str]]]] = {}
    for kind in kinds.by_plural().values():
        for word, title, type in _below(kind):
            parts = title.lower().split()
            rest = [
                each for each in words if len(each) < MIN_PREFIX or not any(part.startswith(each) for part in parts)
            ]
            if 0 < len(rest) < len(words):
                by_rest.setdefault(" ".join(rest), {}).setdefault(kind.plural, []).append((word, title, type))
    for rest_text, by_kind in sorted(by_rest.items(), key=lambda item: len(item[0]))[:2]:
        among = [kinds.by_plural()[plural] for plural in by_kind]
        for hit in objects.find(user, rest_text, MAX_OBJECTS, among)[:MAX_OBJECTS]:
            for obj in hit.kind.model.objects.for_display().filter(pk=hit.object.pk):
                usable = _usable(user, obj, by_kind[hit.kind.plural])
                links += [
                    Link(title, obj.url(word), hit.kind.icon, type, hit.full_name) for word, title, type in usable
                ]
    return sorted(links, key=lambda link: len(link.title))[:MAX_LINKS]  # the closest match has the least left over


def _below(kind: kinds.Kind) -> Iterator[tuple[str, str, str]]:
    """Yields the path, title and type of each page that its objects may have."""
    tabs = (
        {child.plural: child.title for child in kind.children} | dict(kind.tabs) | {"events": "Events", "yaml": "YAML"}
    )
    yield from ((word, title, PAGE) for word, title in tabs.items())
    if BROWSER in tabs:
        for name in " ".join(USUAL.values()).split():
            if (plural := name.partition(".")[0]) not in tabs:
                yield f"{BROWSER}/{name}", plural.capitalize(), PAGE
    forms = {word for word, view in kind.pages.items() if word not in tabs and "get" in view.http_method_names}
    forms |= {"delete", "edit"} if kind.is_editable else {"delete"}
    yield from ((word, word.capitalize(), ACTION) for word in sorted(forms))
    yield from ((f"{child.plural}/_new", f"Create {child.noun}", ACTION) for child in kind.children if child.can_create)


def _usable(user: User, obj: Resource, pages: list[tuple[str, str, str]]) -> Iterator[tuple[str, str, str]]:
    may_change = obj.is_accessible_to(user, "change")
    tabs = {word for members in tabs_of(obj, may_change=may_change).values() for word in members}
    for word, title, type in pages:
        tab = word.partition("/")[0]
        if type == PAGE:
            is_usable = tab in tabs and (may_change or word != f"{BROWSER}/secrets")
        elif tab != word:
            is_usable = tab in tabs and obj.is_accessible_to(user, "fill")
        else:
            is_usable = may_change and (word != "delete" or (obj.is_deletable_by(user) and not obj.is_permanent))
        if is_usable:
            yield word, title, type


def of_addresses(user: User, words: list[str]) -> list[Link]:
    """Finds the Service or Ingress behind a host name or an IP address."""
    if len(words) != 1 or not {".", ":"} & set(words[0]):
        return []
    namespaces = Namespace.objects.for_user(user).filter(detached=False).exclude(real_uid="")
    own = namespaces.filter(cluster=OuterRef("cluster"), namespace=OuterRef("namespace"))
    visible = Q(cluster__in=Cluster.objects.for_user(user).values("pk")) | Q(Exists(own))
    matching = Q(hostname__icontains=words[0]) | Q(own_addresses__contains=[words[0]])
    links = {}
    for endpoint in PublicEndpoint.objects.filter(visible, matching)[:MAX_LINKS]:
        record: Any = namespaces.for_display().filter(cluster=endpoint.cluster_id, namespace=endpoint.namespace).first()
        url = (record or endpoint.cluster).url(TAB, show="endpoints", search=endpoint.owner)
        links[url] = Link(
            endpoint.hostname or words[0], url, "world", ADDRESS, f"{endpoint.namespace}/{endpoint.owner}"
        )
    return list(links.values())
