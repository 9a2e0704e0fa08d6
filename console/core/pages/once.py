"""A form acts once, however often it is sent. A repeat gets the first answer, or is told that it is one.

This wraps a view and is no middleware. A double click drops the first connection, which cancels all that is around the
view, while the view itself runs to its end.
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

#: The input that is new each time a form is drawn.
FORM_ID = "_form"
#: How long a repeat waits for the first answer.
MAX_WAIT = timedelta(seconds=30)
POLL_SECONDS = 0.1
REPEATED = "That form had been sent already, so it was not carried out again."


class Answer(msgspec.Struct):
    status: int
    headers: dict[str, str]
    content: bytes
    #: Levels and texts. Their cookie went with the answer that the browser dropped.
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
                return _carry_out(request, submission, cipher, lambda: view(request, *args, **kwargs))
            if submission.finished_at or timezone.now() - submission.created_at > MAX_WAIT:
                response = _repeat(request, submission, cipher)
                add_never_cache_headers(response)
                return response
            time.sleep(POLL_SECONDS)

    return guarded


def _identify(request: HttpRequest) -> tuple[str, Fernet]:
    """By all that was sent, since a form that is changed and sent again asks for something else."""
    files = []
    for name, uploads in sorted(request.FILES.lists()):
        for upload in uploads:
            content = hashlib.sha256()
            for chunk in upload.chunks():
                content.update(chunk)
            upload.seek(0)
            files.append((name, content.hexdigest()))
    inputs = sorted(each for each in request.POST.lists() if each[0] != "csrfmiddlewaretoken")
    sent = json.dumps([str(request.user.pk), request.get_full_path(), inputs, files])
    digest, key = (salted_hmac(f"moorage.forms.{use}", sent, algorithm="sha256") for use in ("digest", "key"))
    return digest.hexdigest(), Fernet(base64.urlsafe_b64encode(key.digest()))


def _carry_out(
    request: HttpRequest, submission: Submission, cipher: Fernet, view: Callable[[], HttpResponseBase]
) -> HttpResponseBase:
    """A form that changed nothing, such as a preview or one with an error, is forgotten and can be sent again."""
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
        row.update(finished_at=timezone.now(), location=response.url, answer=_seal(request, response, cipher))
    elif response.status_code < 400 and _has_acted(request, submission):
        row.update(finished_at=timezone.now(), answer=_seal(request, response, cipher))
    else:
        row.delete()
    return response


def _has_acted(request: HttpRequest, submission: Submission) -> bool:
    """All that a person changes or takes is audited, in the transaction that does it."""
    entries = AuditEntry.objects.filter(created_at__gte=submission.created_at)
    return entries.filter(user_name=request.user.get_username()).exists()


def _seal(request: HttpRequest, response: HttpResponseBase, cipher: Fernet) -> bytes | None:
    if not isinstance(response, HttpResponse):
        return None
    notices = _pending_notices(request) if isinstance(response, HttpResponseRedirect) else []
    answer = Answer(response.status_code, dict(response.headers), response.content, notices)
    return cipher.encrypt(msgspec.msgpack.encode(answer))


def _pending_notices(request: HttpRequest) -> list[tuple[int, str]]:
    storage = messages.get_messages(request)
    notices = [(each.level, _plain(each.message)) for each in storage]
    if isinstance(storage, BaseStorage):
        storage.used = False  # they are still to be shown
    return notices


def _plain(message: str) -> str:
    """The admin's have links."""
    return html.unescape(strip_tags(f"{message} ")).strip() if isinstance(message, SafeData) else str(message)


def _repeat(request: HttpRequest, submission: Submission, cipher: Fernet) -> HttpResponse:
    answer = None
    if submission.answer and submission.has_answer:
        answer = msgspec.msgpack.decode(cipher.decrypt(bytes(submission.answer)), type=Answer)
    if submission.location:
        pending = _pending_notices(request)
        for notice in [*(answer.notices if answer else ()), (messages.INFO, REPEATED)]:
            if notice not in pending:
                messages.add_message(request, *notice)
        return HttpResponseRedirect(submission.location)
    if answer:
        return HttpResponse(answer.content, status=answer.status, headers=answer.headers)
    return render(request, "resource/already_sent.html", {"is_finished": bool(submission.finished_at)}, status=409)
