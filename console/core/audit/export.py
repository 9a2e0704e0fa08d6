"""Exports the audit trail as a file, oldest entry first."""

import csv
import io
import json
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import Any

from asgiref.sync import sync_to_async
from django.db.models import QuerySet
from django.http import Http404, StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

from console.core.http.attachments import escape_formula
from console.core.models import AuditEntry, User
from console.core.values.conditions import timestamp

BATCH_SIZE = 1000
COLUMNS = {
    "time": "created_at",
    "tenant": "tenant_name",
    "user": "user_name",
    "token": "token_name",
    "channel": "channel",
    "address": "address",
    "action": "action",
    "kind": "subject_kind",
    "namespace": "parent_name",
    "name": "subject_name",
    "message": "message",
    "changes": "changes",
    "uid": "uid",
}


def download(user: User, entries: QuerySet[AuditEntry], extension: str) -> StreamingHttpResponse:
    if extension not in FORMATS:
        raise Http404("The audit trail is exported as csv or jsonl.")
    content_type, heading, write = FORMATS[extension]
    AuditEntry.record(user, "AuditExported", f"Exported the audit trail as {extension}", actor=user)
    name = f"audit-{timezone.now():%Y%m%d-%H%M%S}.{extension}"
    headers = {"Content-Disposition": str(content_disposition_header(True, name)), "Cache-Control": "no-store"}
    return StreamingHttpResponse(_chunks(entries, heading, write), content_type=content_type, headers=headers)


async def _chunks(
    entries: QuerySet[AuditEntry], heading: str, write: Callable[[Sequence[AuditEntry]], str]
) -> AsyncIterator[str]:
    """Stream the file. Under ASGI, Django would read a synchronous iterator whole before it sends anything."""

    def after(last: int) -> tuple[str, int]:
        batch = list(entries.filter(id__gt=last).order_by("id")[:BATCH_SIZE])
        return (write(batch), batch[-1].id) if batch else ("", last)

    yield heading
    text, last = await sync_to_async(after)(0)
    while text:
        yield text
        text, last = await sync_to_async(after)(last)


def _record(entry: AuditEntry) -> dict[str, Any]:
    values = {title: getattr(entry, column) for title, column in COLUMNS.items()}
    return values | {"time": timestamp(entry.created_at), "address": entry.address or "", "uid": str(entry.uid)}


def _lines(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(escape_formula, row) for row in rows)
    return text.getvalue()


def _as_csv(entries: Sequence[AuditEntry]) -> str:
    rows = (_record(entry) | {"changes": json.dumps(entry.changes, ensure_ascii=False)} for entry in entries)
    return _lines(row.values() for row in rows)


def _as_json_lines(entries: Sequence[AuditEntry]) -> str:
    return "".join(f"{json.dumps(_record(entry))}\n" for entry in entries)


FORMATS = {
    "csv": ("text/csv; charset=utf-8", _lines([COLUMNS]), _as_csv),
    "jsonl": ("application/x-ndjson", "", _as_json_lines),
}
