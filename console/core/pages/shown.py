"""A page's forms and buttons name the object that it showed, so that they never reach a later one of that name."""

from django.core.exceptions import ValidationError
from django.http import HttpRequest

from console.core import kinds
from console.core.models import Resource

#: A plain form has the input, and a request from htmx the header.
INPUT, HEADER = "_shown", "X-Shown"


class Gone(Exception):
    """Says what was deleted."""


def reference(obj: Resource | None) -> str:
    return f"{obj.plural}:{obj.pk}" if obj else ""


def require_present(request: HttpRequest) -> None:
    """Names never change. So while the object that was shown exists, its URL leads to no other."""
    plural, _, uid = (request.POST.get(INPUT) or request.headers.get(HEADER, "")).partition(":")
    if not (kind := kinds.by_plural().get(plural)):
        return
    try:
        is_present = kind.model.objects.filter(pk=uid).exists()
    except ValidationError:
        is_present = False
    if not is_present:
        raise Gone(f"The {kind.noun} that this page showed has been deleted since, so nothing was changed.")
