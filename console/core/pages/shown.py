"""Keeps a stale page from acting on a new object that has the name of the deleted one that it showed."""

from django.core.exceptions import ValidationError
from django.http import HttpRequest

from console.core import kinds
from console.core.models import Resource

#: A plain form sends the input, and htmx sends the header.
INPUT = "_shown"
HEADER = "X-Shown"


class Gone(Exception):
    """The object that the page showed has been deleted."""


def reference(obj: Resource | None) -> str:
    return f"{obj.plural}:{obj.pk}" if obj else ""


def require_present(request: HttpRequest) -> None:
    """Raise Gone if the shown object was deleted. Names never change, so until then its URL leads to no other."""
    plural, _, uid = (request.POST.get(INPUT) or request.headers.get(HEADER, "")).partition(":")
    kind = kinds.by_plural().get(plural)
    if not kind:
        return
    try:
        is_present = kind.model.objects.filter(pk=uid).exists()
    except ValidationError:
        is_present = False
    if not is_present:
        raise Gone(f"The {kind.noun} that this page showed has been deleted since, so nothing was changed.")
