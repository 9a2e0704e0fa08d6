"""Template tags of the workloads' pages."""

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from console.core.pages.tags import TONE_ICONS, icon

from .places import Place
from .rows import State

register = template.Library()
register.simple_tag(Place.url, name="url_in")


@register.simple_tag
def badge(state: State) -> SafeString:
    return format_html('<span class="state tone-{}">{}{}</span>', state.tone, icon(TONE_ICONS[state.tone]), state.word)
