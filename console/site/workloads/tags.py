"""Template tags for the workload pages."""

from django import template
from django.utils.safestring import SafeString

from console.core.pages.tags import pill

from .objects import State
from .scope import WorkloadScope

register = template.Library()
register.simple_tag(WorkloadScope.url, name="url_in")


@register.simple_tag
def badge(state: State) -> SafeString:
    return pill(state.tone, state.label)
