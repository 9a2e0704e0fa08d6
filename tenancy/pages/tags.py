"""The bars. A tree has hundreds, so they are built here and not by an included template."""

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from tenancy.models import Namespace
from tenancy.projects import usage
from tenancy.projects.usage import Usage

register = template.Library()


@register.simple_tag
def bar(of: Usage) -> SafeString:
    """The track is the limit. Allocated fills it, and consumed is a darker fill over that."""
    shown = of.shown
    limit = f"limit {shown['limit']}" if of.limit is not None else "no limit"
    allocated = f", {shown['allocated']} allocated" if of.allocated else ""
    return format_html(
        '<svg class="meter{}" role="img"><title>{}</title><rect class="allocated" width="{}%" height="100%"/>'
        '<rect class="consumed" width="{}%" height="100%"/></svg>',
        "" if of.limit is not None else " unlimited",
        f"{of.title}: {limit}{allocated}, {shown['consumed']} consumed",
        of.percent(of.allocated),
        of.percent(of.consumed),
    )


@register.simple_tag
def gauge(of: Usage | None) -> SafeString:
    """A bar with its figures, for a table's cell."""
    if of is None:
        return format_html('<span class="quiet">{}</span>', "No limit")
    shown = of.shown
    return format_html(
        '<div class="gauge"><span>{} <span class="quiet">of {}</span></span><span class="quiet">{} used</span>{}</div>',
        shown["allocated"],
        shown["limit"] or "∞",
        shown["consumed"],
        bar(of),
    )


@register.filter
def quota_use(record: Namespace) -> list[Usage]:
    return usage.of_namespace(record)


@register.filter
def main_use(record: Namespace) -> list[Usage | None]:
    by_title = {each.title: each for each in usage.of_namespace(record)}
    return [by_title.get(title) for title in ("CPU", "Memory")]
