"""Works out the events of one watch, by comparing a list with what the client is known to have."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any
from uuid import UUID

from django.db.models import QuerySet, Value
from django.http import Http404
from rest_framework.exceptions import APIException
from rest_framework.renderers import JSONRenderer

from console.core.models import Resource, User

from . import journal
from .cursor import END, Cursor, Position, bounds, digest_of

ADDED, MODIFIED, DELETED, BOOKMARK = TYPES = ("ADDED", "MODIFIED", "DELETED", "BOOKMARK")
#: One read serializes at most this many objects, which bounds its time and what a slow client can leave in memory.
BATCH_SIZE = 100
YEAR_ONE = datetime.min.replace(tzinfo=UTC)

TOO_OLD = "This resourceVersion is too old, or from before the console was restored. List again."
OTHER_LIST = "This resourceVersion is from another list, or what you may see of this one has changed. List again."


class Gone(APIException):
    status_code = 410


@dataclass(frozen=True, slots=True)
class Member:
    """An object in a list."""

    uid: UUID
    created_at: datetime
    name: str
    namespace: str | None

    @property
    def position(self) -> Position:
        return (self.created_at - YEAR_ONE) // timedelta(microseconds=1), self.uid.int


Members = dict[UUID, Member]


@dataclass(frozen=True)
class Source:
    """The list that is watched."""

    model: type[Resource]
    api_version: str
    #: Checks the request's token again, and returns its user. Raises AuthenticationFailed.
    authenticate: Callable[[], User]
    #: Returns the rows that a user gets from the list now. Raises Http404 if the list itself is gone.
    rows: Callable[[User], QuerySet[Any]]
    serialize: Callable[[Resource], Any]


class Watch:
    """Call `read` again and again, from any one thread at a time. It keeps no connection between calls."""

    def __init__(self, source: Source, user: User, cursor: Cursor | None, seconds: int) -> None:
        self.source, self.user, self.seconds = source, user, seconds
        #: Set once the list is gone, with its parent or with the right to see it.
        self.is_over = False
        self._start = cursor
        self._cursor = Cursor("")
        #: What the client has at the cursor, and a hash of what it was last sent of each.
        self._known: Members = {}
        self._sent: dict[UUID, int] = {}
        #: The events that are left to bring the client to `_snapshot`, each as an object and whether it is listed.
        self._pending: deque[tuple[Member, bool]] = deque()
        self._snapshot = ""

    @property
    def is_behind(self) -> bool:
        return bool(self._pending)

    def read(self) -> bytes:
        """Return the next events, as lines. Raises Gone or AuthenticationFailed."""
        self.user = self.source.authenticate()
        rendered = journal.read_consistently(self._render_batch)
        lines = [self._take(rendered) for _ in self._batch()]
        if not self._pending:
            self._cursor = self._cursor.advanced(END, self._snapshot, self._cursor.digest)
        return b"".join(lines)

    def bookmark(self) -> bytes:
        return b'{"type":"%s","resourceVersion":"%s"}\n' % (BOOKMARK.encode(), str(self._cursor).encode())

    def _render_batch(self) -> dict[UUID, bytes]:
        try:
            rows = self.source.rows(self.user)
        except Http404:
            rows, self.is_over = self.source.model.objects.none(), True
        objects = self._load_batch(rows)
        if not self._pending or any(listed and member.uid not in objects for member, listed in self._batch()):
            self._plan(rows)
            objects = self._load_batch(rows)
        return {uid: _json(self.source.serialize(obj)) for uid, obj in objects.items()}

    def _batch(self) -> list[tuple[Member, bool]]:
        return list(islice(self._pending, BATCH_SIZE))

    def _load_batch(self, rows: QuerySet[Any]) -> dict[UUID, Resource]:
        return {obj.pk: obj for obj in rows.filter(pk__in=[member.uid for member, listed in self._batch() if listed])}

    def _plan(self, rows: QuerySet[Any]) -> None:
        _, now, oldest_xid = journal.survey(rows)
        [snapshot] = now.snapshots
        cursor = self._cursor if self._snapshot else self._start or Cursor(now.epoch)
        in_reach = (oldest_xid <= bounds(old)[0] and bounds(old)[1] <= bounds(snapshot)[1] for old in cursor.snapshots)
        if cursor.epoch != now.epoch or not all(in_reach):
            raise Gone(TOO_OLD)
        columns = self._columns(rows)
        known = self._known if self._snapshot else self._recall(columns, cursor, now)
        changed = _by_range(cursor, lambda old: journal.changed_since(columns, old))
        listed = known | changed
        if digest_of(listed) != now.digest:  # something has left the list, or entered it with no change of its own
            listed = _members(columns)
        # An object that came and went since the cursor is still reported.
        gone = known | _by_range(cursor, lambda old: journal.deleted_since(columns, old))
        events = [(member, False) for uid, member in gone.items() if uid not in listed]
        events += [(member, True) for uid, member in listed.items() if uid in changed or uid not in known]
        self._pending = deque(sorted(events, key=lambda event: event[0].position))
        self._cursor, self._known, self._snapshot = cursor, known, snapshot

    def _columns(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        parent = self.source.model.parent_field
        namespace = f"{parent}__name" if parent else Value("")
        return rows.prefetch_related(None).order_by().values_list("pk", "created_at", "name", namespace)

    def _recall(self, columns: QuerySet[Any], cursor: Cursor, now: Cursor) -> Members:
        """Return what the holder of a cursor has. The digest verifies it, so a wrong guess is never a silent gap."""
        if cursor.digest == now.digest:
            return _members(columns)
        known = _by_range(cursor, lambda old: journal.as_of(columns, old))
        if digest_of(known) != cursor.digest:
            raise Gone(OTHER_LIST)
        return known

    def _take(self, rendered: dict[UUID, bytes]) -> bytes:
        """Move the cursor past the next event, and return its line."""
        member, is_listed = self._pending.popleft()
        uid, was_known = member.uid, member.uid in self._known
        digest = self._cursor.digest ^ (digest_of([uid]) if was_known != is_listed else 0)
        self._cursor = self._cursor.advanced(member.position if self._pending else END, self._snapshot, digest)
        if not is_listed:
            self._known.pop(uid, None)
            self._sent.pop(uid, None)
            return self._line(DELETED, _json(self._remains_of(member)))
        if self._sent.get(uid) == hash(rendered[uid]):  # only columns that the API does not show have changed
            return b""
        self._known[uid], self._sent[uid] = member, hash(rendered[uid])
        return self._line(MODIFIED if was_known else ADDED, rendered[uid])

    def _remains_of(self, member: Member) -> dict[str, Any]:
        namespace = {"namespace": member.namespace} if member.namespace else {}
        metadata = {"name": member.name, **namespace, "uid": member.uid}
        return {"apiVersion": self.source.api_version, "kind": self.source.model.__name__, "metadata": metadata}

    def _line(self, type: str, obj: bytes) -> bytes:
        return b'{"type":"%s","resourceVersion":"%s","object":%s}\n' % (type.encode(), str(self._cursor).encode(), obj)


def _members(rows: Iterable[Any]) -> Members:
    return {row[0]: Member(*row) for row in rows}


def _by_range(cursor: Cursor, query: Callable[[str], Iterable[Any]]) -> Members:
    """Run a query for each of the cursor's snapshots, and keep from each the objects in that snapshot's range."""
    return {
        uid: member
        for snapshot in cursor.snapshots
        for uid, member in _members(query(snapshot)).items()
        if cursor.snapshot_at(member.position) == snapshot
    }


def _json(data: Any) -> bytes:
    return bytes(JSONRenderer().render(data))
