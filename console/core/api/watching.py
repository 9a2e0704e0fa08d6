"""The parameters and the response of `?watch=true` on a list."""

from django.http import HttpResponseBase, StreamingHttpResponse
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from console.core.models import User
from console.core.values.problems import Invalid, Problem
from console.core.watch.cursor import Cursor
from console.core.watch.events import Source, Watch
from console.core.watch.stream import HANDOVER

from .declared import flag
from .lists import whole_number

MEDIA_TYPE = "application/x-ndjson"
DEFAULT_SECONDS, MAX_SECONDS = 1800, 3600
PARAMETERS = [
    OpenApiParameter("watch", bool, description=f"Stream the list's changes as `{MEDIA_TYPE}`, one event a line."),
    OpenApiParameter("resourceVersion", str, description="For a watch: start after this list or event."),
    OpenApiParameter(
        "timeoutSeconds",
        {"type": "integer", "minimum": 1, "maximum": MAX_SECONDS},
        description=f"For a watch: end after this long. The default is {DEFAULT_SECONDS}.",
    ),
]


def is_asked_for(request: Request) -> bool:
    """Whether the request is a watch. Refuses the parameters that would have no effect."""
    is_watch = flag(request.query_params, "watch")
    if is_watch:
        idle, message = ["limit", "offset", "ordering"], "A watch has no pages and no order. Leave this out."
    else:
        idle, message = ["resourceVersion", "timeoutSeconds"], "This needs watch=true."
    if problems := [Problem(name, message) for name in idle if name in request.query_params]:
        raise Invalid(*problems)
    return is_watch


def respond(request: Request, user: User, source: Source) -> HttpResponseBase:
    seconds = whole_number(request.query_params, "timeoutSeconds", 1, MAX_SECONDS) or DEFAULT_SECONDS
    watch = Watch(source, user, _cursor_of(request), seconds)
    first_events = watch.read()
    if not watch.is_behind:
        first_events += watch.bookmark()
    # X-Accel-Buffering makes nginx pass each line on at once.
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    if request.method == "GET" and (hand_over := getattr(request, "scope", {}).get(HANDOVER)):
        hand_over(watch)
    return StreamingHttpResponse([first_events], content_type=MEDIA_TYPE, headers=headers)


def _cursor_of(request: Request) -> Cursor | None:
    text = request.query_params.get("resourceVersion")
    try:
        return None if text is None else Cursor.parse(text)
    except ValueError:
        message = "Give the resourceVersion of a list or of a watch's event. That of an object cannot be used."
        raise Invalid(Problem("resourceVersion", message)) from None
