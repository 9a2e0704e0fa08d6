"""Turns temporary failures, such as a full disk or a lock timeout, into a 503 or 429 response with the cause."""

import errno
import logging
from collections.abc import Callable

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from psycopg import errors

from console.core import disk
from console.core.values.problems import TooMany, Unavailable

logger = logging.getLogger("moorage.web")

RETRY_AFTER_SECONDS = 5
DISK_FULL = "The console's disk is full. Whoever runs it must free some space."


def cause_of(error: BaseException | None) -> Unavailable | None:
    """Translate an error into `Unavailable`, or return None if it is not a temporary failure."""
    if isinstance(error, Unavailable):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Unavailable(DISK_FULL)
    if not isinstance(error, OperationalError | InterfaceError):
        return None
    match error.__cause__:
        case errors.LockNotAvailable() | errors.DeadlockDetected():
            return Unavailable("Another change holds what this one needs. Try again.")
        case errors.QueryCanceled():
            return Unavailable("The database took too long. Try again, or ask for less at a time.")
        case errors.DiskFull():
            return Unavailable("The disk of the console's database is full. Whoever runs it must free some space.")
        case _ if disk.space().is_full:  # the private database stops when the disk is full
            return Unavailable(DISK_FULL)
        case cause if getattr(cause, "sqlstate", None) and not str(cause.sqlstate).startswith(("08", "53", "57")):  # type: ignore[union-attr]
            return None  # not a connection error (08), a lack of resources (53) or a shutdown (57)
    return Unavailable("The console's database does not answer. Try again.")


def response_for(request: HttpRequest, refusal: Unavailable) -> HttpResponse:
    """Build the response without using the database or the session."""
    status = 429 if isinstance(refusal, TooMany) else 503
    headers = {"Retry-After": str(RETRY_AFTER_SECONDS)}
    response: HttpResponse
    if request.path.startswith("/api/"):
        response = JsonResponse({"detail": str(refusal), "errors": []}, status=status, headers=headers)
    elif request.headers.get("HX-Request"):
        response = HttpResponse(str(refusal), "text/plain; charset=utf-8", status, headers=headers)
    else:
        response = HttpResponse(render_to_string("503.html", {"cause": refusal}), status=status, headers=headers)
    response._has_been_logged = True  # type: ignore[attr-defined]  # keeps Django from logging it as an error
    return response


class AnswerWhenUnavailable:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        refusal = cause_of(error)
        if not refusal:
            return None
        if refusal is not error:
            logger.warning("%s %r answered 503: %s", request.method, request.path, error)
        return response_for(request, refusal)
