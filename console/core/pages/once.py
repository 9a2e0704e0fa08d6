"""Makes a form act once, however often it is sent. A repeat gets the first response, or a notice that it is a repeat.

This wraps a view and is not a middleware. A double click drops the first connection, which cancels the middleware
around the view, while the view itself runs to its end.
"""

import base64
import hashlib
import html
import json
import time
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

import msgspec
from cryptography.fernet import Fernet
from django.contrib import messages
from django.contrib.messages.storage.base import BaseStorage
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.template.response import SimpleTemplateResponse
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.crypto import salted_hmac
from django.utils.html import strip_tags
from django.utils.safestring import SafeData

from console.core.models import AuditEntry, Submission

View = Callable[..., HttpResponseBase]

#: The hidden input whose value is new each time a form is drawn.
FORM_ID = "_form"
#: How long a repeat waits for the first response.
MAX_WAIT = timedelta(seconds=30)
POLL_SECONDS = 0.1
REPEATED = "That form had been sent already, so it was not carried out again."


class StoredResponse(msgspec.Struct):
    status: int
    headers: dict[str, str]
    content: bytes
    #: The flash messages, as (level, text). Their cookie was lost with the response that the browser dropped.
    notices: list[tuple[int, str]]


def once(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        is_form = request.method == "POST" and FORM_ID in request.POST and "HX-Request" not in request.headers
        if not (is_form and request.user.is_authenticated):
            return view(request, *args, **kwargs)
        digest, cipher = _identify(request)
        while True:
            submission, is_first = Submission.objects.get_or_create(digest=digest)
            if is_first:
                return _run_first(request, submission, cipher, lambda: view(request, *args, **kwargs))
            if submission.finished_at or timezone.now() - submission.created_at > MAX_WAIT:
                response = _replay(request, submission, cipher)
                add_never_cache_headers(response)
                return response
            time.sleep(POLL_SECONDS)

    return guarded


def _identify(request: HttpRequest) -> tuple[str, Fernet]:
    """Derive a digest and a key from all the submitted data, since a changed form is a different request."""
    files = []
    for name, uploads in sorted(request.FILES.lists()):
        for upload in uploads:
            content = hashlib.sha256()
            for chunk in upload.chunks():
                content.update(chunk)
            upload.seek(0)
            files.append((name, content.hexdigest()))
    inputs = sorted(item for item in request.POST.lists() if item[0] != "csrfmiddlewaretoken")
    payload = json.dumps([str(request.user.pk), request.get_full_path(), inputs, files])
    digest, key = (salted_hmac(f"moorage.forms.{use}", payload, algorithm="sha256") for use in ("digest", "key"))
    return digest.hexdigest(), Fernet(base64.urlsafe_b64encode(key.digest()))


def _run_first(
    request: HttpRequest, submission: Submission, cipher: Fernet, view: Callable[[], HttpResponseBase]
) -> HttpResponseBase:
    """Run the view. A form that changed nothing, such as a preview or one with an error, can be sent again."""
    row = Submission.objects.filter(pk=submission.pk)
    try:
        response = view()
        if isinstance(response, SimpleTemplateResponse):
            response.render()
    except BaseException:
        if _has_acted(request, submission):
            row.update(finished_at=timezone.now())
        else:
            row.delete()
        raise
    if isinstance(response, HttpResponseRedirect):
        row.update(
            finished_at=timezone.now(), location=response.url, answer=_encrypt_response(request, response, cipher)
        )
    elif response.status_code < 400 and _has_acted(request, submission):
        row.update(finished_at=timezone.now(), answer=_encrypt_response(request, response, cipher))
    else:
        row.delete()
    return response


def _has_acted(request: HttpRequest, submission: Submission) -> bool:
    """Everything that a person changes or downloads is audited, in the transaction that does it."""
    entries = AuditEntry.objects.filter(created_at__gte=submission.created_at)
    return entries.filter(user_name=request.user.get_username()).exists()


def _encrypt_response(request: HttpRequest, response: HttpResponseBase, cipher: Fernet) -> bytes | None:
    if not isinstance(response, HttpResponse):
        return None
    notices = _pending_notices(request) if isinstance(response, HttpResponseRedirect) else []
    stored = StoredResponse(response.status_code, dict(response.headers), response.content, notices)
    return cipher.encrypt(msgspec.msgpack.encode(stored))


def _pending_notices(request: HttpRequest) -> list[tuple[int, str]]:
    storage = messages.get_messages(request)
    notices = [(notice.level, _without_markup(notice.message)) for notice in storage]
    if isinstance(storage, BaseStorage):
        storage.used = False  # they are still to be shown
    return notices


def _without_markup(message: str) -> str:
    """The admin's messages contain links."""
    return html.unescape(strip_tags(f"{message} ")).strip() if isinstance(message, SafeData) else str(message)


def _replay(request: HttpRequest, submission: Submission, cipher: Fernet) -> HttpResponse:
    stored = None
    if submission.answer and submission.has_response:
        stored = msgspec.msgpack.decode(cipher.decrypt(bytes(submission.answer)), type=StoredResponse)
    if submission.location:
        pending = _pending_notices(request)
        for notice in [*(stored.notices if stored else ()), (messages.INFO, REPEATED)]:
            if notice not in pending:
                messages.add_message(request, *notice)
        return HttpResponseRedirect(submission.location)
    if stored:
        return HttpResponse(stored.content, status=stored.status, headers=stored.headers)
    return render(request, "resource/already_sent.html", {"is_finished": bool(submission.finished_at)}, status=409)
