"""Template tags for usage bars. A tree has hundreds of bars, too many for an included template."""

from functools import lru_cache

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from tenancy.models import Namespace
from tenancy.projects import usage
from tenancy.projects.usage import Usage

register = template.Library()


@register.simple_tag
def bar(figures: Usage) -> SafeString:
    """Draws the limit as the track, allocated as its fill, and consumed as a darker fill on top."""
    shown = figures.shown
    limit = f"limit {shown['limit']}" if figures.limit is not None else "no limit"
    allocated = f", {shown['allocated']} allocated" if figures.allocated else ""
    return format_html(
        '<svg class="meter{}" role="img"><title>{}</title><rect class="allocated" width="{}%" height="100%"/>'
        '<rect class="consumed" width="{}%" height="100%"/></svg>',
        "" if figures.limit is not None else " unlimited",
        f"{figures.title}: {limit}{allocated}, {shown['consumed']} consumed",
        figures.percent(figures.allocated),
        figures.percent(figures.consumed),
    )


@register.simple_tag
def gauge(figures: Usage | None) -> SafeString:
    """A bar with its figures, for a table's cell."""
    return _gauge(figures)


@lru_cache(4096)  # a live page draws the same figures again at every change
def _gauge(figures: Usage | None) -> SafeString:
    if figures is None:
        return format_html('<span class="quiet">{}</span>', "No limit")
    shown = figures.shown
    return format_html(
        '<div class="gauge"><span>{} <span class="quiet">of {}</span></span><span class="quiet">{} used</span>{}</div>',
        shown["allocated"],
        shown["limit"] or "∞",
        shown["consumed"],
        bar(figures),
    )


@register.filter
def quota_use(record: Namespace) -> list[Usage]:
    return usage.of_namespace(record)


@register.filter
def main_use(record: Namespace) -> list[Usage | None]:
    return usage.pick(usage.of_namespace(record), "CPU", "Memory")
