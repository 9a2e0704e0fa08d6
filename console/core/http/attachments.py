"""Helpers for files that users download."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header

BINARY = "application/octet-stream"
#: Types that some generated clients do not know, each with one that a request can ask for instead.
GENERIC_TYPES = {"application/yaml": "text/yaml", "application/gzip": BINARY}
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def attachment(name: str, content: str | bytes, content_type: str) -> HttpResponse:
    """Make a response that the browser saves as a file."""
    return HttpResponse(content, content_type, headers={"Content-Disposition": content_disposition_header(True, name)})


def offer_generic_types(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware that labels a download with its generic type, if the request accepts only that."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        exact, semicolon, parameters = response.get("Content-Type", "").partition(";")
        if exact in GENERIC_TYPES and request.accepts(GENERIC_TYPES[exact]) and not request.accepts(exact):
            response["Content-Type"] = GENERIC_TYPES[exact] + semicolon + parameters
        return response

    return middleware


def escape_formula(text: str) -> str:
    """Make a spreadsheet show this CSV cell as text, and never run it as a formula."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
