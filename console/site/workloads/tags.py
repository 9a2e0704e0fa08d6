"""Template tags of the workloads' pages."""

from django import template
from django.utils.safestring import SafeString

from console.core.pages.tags import pill

from .places import Place
from .rows import State

register = template.Library()
register.simple_tag(Place.url, name="url_in")


@register.simple_tag
def badge(state: State) -> SafeString:
    return pill(state.tone, state.word)
