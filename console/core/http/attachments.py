"""Helpers for files that users download."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header


def attachment(name: str, content: str | bytes, content_type: str) -> HttpResponse:
    """Make a response that the browser saves as a file."""
    return HttpResponse(content, content_type, headers={"Content-Disposition": content_disposition_header(True, name)})
