"""Every route that names an object, found from its kind."""

from django.urls import reverse

from console.core.models import Reconciled
from console.core.pages.base import ActionPage


def admin_url(obj, view, with_key=True):
    return reverse(f"admin:{obj._meta.app_label}_{obj._meta.model_name}_{view}", args=[obj.pk] if with_key else [])


def list_url(kind, obj):
    return obj.parent.url(kind.plural) if obj.parent else f"/{kind.plural}/"


def reading_pages(kind, obj):
    words = ["", "events", "yaml", *(child.plural for child in kind.children), *(word for word, _ in kind.tabs)]
    return [obj.url(word) for word in words]


def form_pages(kind, obj):
    asking = [
        word for word, view in kind.pages.items() if word not in dict(kind.tabs) and "get" in view.http_method_names
    ]
    standard = ["delete", "edit"] if kind.is_editable else ["delete"]
    return [obj.url(word) for word in (*standard, *asking)]


def page_buttons(kind, obj):
    words = [
        word for word, view in kind.pages.items() if issubclass(view, ActionPage) or view.http_method_names == ["post"]
    ]
    if isinstance(obj, Reconciled):
        words.append("retry")
    return [obj.url(word) for word in words]


def api_actions(kind, obj, method):
    return [
        obj.url(action.url_path)
        for action in kind.api.get_extra_actions()
        if action.detail and method in action.mapping
    ]


def all_patterns(resolver, prefix=""):
    for entry in resolver.url_patterns:
        route = prefix + str(entry.pattern).removeprefix("^")
        yield from all_patterns(entry, route) if hasattr(entry, "url_patterns") else [route]
