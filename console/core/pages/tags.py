"""Template tags that every template has."""

import secrets
from datetime import datetime
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qs, urlencode, urlsplit

from django import template
from django.forms import BoundField
from django.template.defaulttags import CsrfTokenNode
from django.templatetags.static import static
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from console.core.live.publish import render_row
from console.core.models import Resource
from console.core.values import phases
from console.core.values.conditions import timestamp

from . import shown
from .once import FORM_ID

register = template.Library()

# Each tone has a shape of its own, so that state never rests on colour alone.
TONE_ICONS = {"good": "circle-check", "busy": "loader-2", "idle": "clock", "bad": "alert-triangle", "off": "ban"}
PHASE_TONES = {"good": phases.GOOD, "idle": phases.IDLE, "bad": phases.BAD, "off": phases.OFF}
PHASE_WORDS = {
    "AwaitingApproval": "Awaiting approval",
    "NotReady": "Not ready",
    "PoweredOff": "Powered off",
    "InUse": "In use",
    "NotAvailable": "Not available",
}


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> SafeString:
    """Replace Django's tag. Every form needs it, so every form gets the inputs for `once` and `shown`."""
    inputs = [(FORM_ID, secrets.token_urlsafe(24))]
    if context.get("shown_reference"):
        inputs.append((shown.INPUT, context["shown_reference"]))
    hidden = format_html_join("", '<input type="hidden" name="{}" value="{}">', inputs)
    return format_html("{}{}", CsrfTokenNode().render(context), hidden)


@register.filter
def in_tenant(url: str, tenant: str) -> str:
    """Add `?tenant=` to a link that must stay in the page's tenant."""
    query = urlsplit(url).query
    if not tenant or "tenant" in parse_qs(query):
        return url
    return f"{url}{'&' if query else '?'}{urlencode({'tenant': tenant})}"


@register.simple_tag
def icon(name: str) -> SafeString:
    return _icon(name)


@lru_cache(256)
def _icon(name: str) -> SafeString:
    sprite = static("vendor/tabler-icons/sprite.svg")
    return format_html('<svg class="icon icon-{}" aria-hidden="true"><use href="{}#{}"/></svg>', name, sprite, name)


@register.filter
def tone(phase: str) -> str:
    return next((name for name, members in PHASE_TONES.items() if phase in members), "busy")


@register.filter
def tone_icon(phase: str) -> SafeString:
    return icon(TONE_ICONS[tone(phase)])


@register.simple_tag
def mark(tone: str, label: str = "") -> SafeString:
    return format_html('<span class="sign tone-{}" title="{}">{}</span>', tone, label, icon(TONE_ICONS[tone]))


@register.simple_tag
def state(phase: str) -> SafeString:
    return pill(tone(phase), phase_words(phase))


@lru_cache(256)
def pill(tone: str, word: str) -> SafeString:
    return format_html('<span class="state tone-{}">{}{}</span>', tone, icon(TONE_ICONS[tone]), word)


@register.simple_tag
def condition_tone(obj: Resource, condition: dict[str, str]) -> str:
    if condition["status"] == "Unknown":
        return "busy" if condition["reason"] == "InProgress" else "idle"
    if condition["type"] == "Updating" and condition["status"] == "True":
        return "busy"
    return "good" if (condition["status"] == "True") != (condition["type"] in obj.inverted_conditions) else "bad"


@register.simple_tag
def when(moment: datetime | str | None, otherwise: str = "—") -> str:
    """Render a time, which page.js turns into "3 minutes ago" and keeps current."""
    if not moment:
        return otherwise
    text = moment if isinstance(moment, str) else timestamp(moment)
    return format_html('<time datetime="{0}" title="{0}">{1}</time>', text, text[:16].replace("T", " "))


@register.simple_tag
def row(obj: Resource) -> str:
    return render_row(obj)


@register.simple_tag(takes_context=True)
def link_to(context: template.Context, obj: Resource) -> str:
    """Render an object's name, as a link if the user may see it. Not for a row, which has no user."""
    if not obj.is_accessible_to(context["user"], "view"):
        return format_html("{}", obj)
    return format_html('<a href="{}">{}</a>', obj.url(), obj)


@register.simple_tag
def url_of(obj: Resource, below: str, **query: str) -> str:
    return obj.url(below, **query)


@register.simple_tag
def control(field: BoundField) -> Any:
    styles = {"checkbox": "form-check-input", "select": "form-select", "textarea": "form-control font-monospace"}
    style = styles.get(field.widget_type.removeprefix("secret"), "form-control")
    return field.as_widget(attrs={"class": f"{style} is-invalid" if field.errors else style})


@register.filter
def sorted_pairs(pairs: dict[str, str]) -> list[tuple[str, str]]:
    """Use this instead of `.items` in a template, which a label named "items" would shadow."""
    return sorted(pairs.items())


@register.filter
def phase_words(phase: str) -> str:
    return PHASE_WORDS.get(phase, phase)


@register.filter
def thousands(number: int) -> str:
    return f"{number:,}"


@register.filter
def entry(entries: dict[str, Any] | None, key: str) -> Any:
    return entries.get(key) if entries else None


@register.filter
def first_line(text: str) -> str:
    return text.partition("\n")[0]


@register.filter
def later_lines(text: str) -> str:
    return text.partition("\n")[2].strip("\n")


@register.filter
def with_code(text: str) -> SafeString:
    """Render text between backticks as code."""
    parts = text.split("`")
    rendered = (format_html("<code>{}</code>", part) if index % 2 else part for index, part in enumerate(parts))
    return format_html_join("", "{}", ((part,) for part in rendered))
