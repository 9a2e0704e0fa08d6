import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse
from prometheus_client import Histogram

from console.core.values import origin

Handler = Callable[[HttpRequest], HttpResponse]
REQUEST_SECONDS = Histogram(
    "moorage_request_seconds", "Duration of requests for pages, API and admin", ["channel", "status"]
)


def refuse_null_characters(get_response: Handler) -> Handler:
    """Answer 400 to a URL with a null character, which PostgreSQL cannot even search for."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if "\x00" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return JsonResponse({"detail": "The URL holds a null character.", "errors": []}, status=400)
        return get_response(request)

    return middleware


def record_origin(get_response: Handler) -> Handler:
    """Set the request's origin for the audit trail. Behind a trusted proxy, REMOTE_ADDR is already the client's."""

    def middleware(request: HttpRequest) -> HttpResponse:
        channel = _channel_of(request)
        with origin.coming_from(origin.Origin(channel, request.META.get("REMOTE_ADDR", ""))):
            if channel != origin.API and request.method == "POST" and request.user.is_authenticated:
                origin.identify(request.user.get_username())
            return get_response(request)

    return middleware


def time_requests(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        started = time.monotonic()
        response = get_response(request)
        REQUEST_SECONDS.labels(_channel_of(request), f"{response.status_code // 100}xx").observe(
            time.monotonic() - started
        )
        return response

    return middleware


def _channel_of(request: HttpRequest) -> str:
    return {"api": origin.API, "admin": origin.ADMIN}.get(request.path.lstrip("/").partition("/")[0], origin.PAGE)
