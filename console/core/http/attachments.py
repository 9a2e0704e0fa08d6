"""Helpers for files that users download."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def attachment(name: str, content: str | bytes, content_type: str) -> HttpResponse:
    """Make a response that the browser saves as a file."""
    return HttpResponse(content, content_type, headers={"Content-Disposition": content_disposition_header(True, name)})


def escape_formula(text: str) -> str:
    """Make a spreadsheet show this CSV cell as text, and never run it as a formula."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
