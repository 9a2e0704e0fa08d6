"""Each user's and each tenant's share of the requests that one web process serves at a time."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import connection
from django.http import HttpRequest, HttpResponse
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from . import locks
from .models import User
from .problems import TooMany
from .unavailable import answer

MAX_PER_USER = 4
#: Of the 48 database connections. Administrators have more, so that they can still disable those who use the rest.
MAX_PER_TENANT, MAX_PER_TENANT_FOR_STAFF = 12, 16
MAX_WAITING_PER_USER = 64
#: A request spends at most this long on its turn, and at most the other on its turn and its tenant's lock together.
TURN_SECONDS, WAIT_SECONDS = 4, 4.5
HEALTH_CHECKS = ("/healthz", "/readyz")
TOO_MANY = f"You have too many requests under way. Send at most {MAX_PER_USER} at a time."


class Shares:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, list[object]] = defaultdict(list)

    @contextmanager
    def turn(self, user: Hashable, tenant: Hashable, max_for_tenant: int) -> Iterator[None]:
        """A user's requests start in the order in which they came. Raises TooMany."""
        ticket = object()

        def is_free() -> bool:
            has_room = self._running[user] < MAX_PER_USER and self._running[tenant] < max_for_tenant
            return has_room and self._waiting[user][0] is ticket

        with self._changed:
            if len(self._waiting[user]) >= MAX_WAITING_PER_USER:
                raise TooMany(TOO_MANY)
            self._waiting[user].append(ticket)
            try:
                if not is_free():
                    _give_back_connection()
                    if not self._changed.wait_for(is_free, TURN_SECONDS):
                        raise TooMany(TOO_MANY)
            finally:
                self._waiting[user].remove(ticket)
                if not self._waiting[user]:
                    del self._waiting[user]
                self._changed.notify_all()
            self._running.update([user, tenant])
        try:
            yield
        finally:
            with self._changed:
                self._running -= Counter([user, tenant])
                self._changed.notify_all()


shares = Shares()


def share_requests(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """The API knows its user only later, so there `ApiShare` takes the turn that this gives back."""

    def middleware(request: Any) -> HttpResponse:
        with ExitStack() as request.until_answered:
            if not request.path.startswith(("/api/", *HEALTH_CHECKS)):
                try:
                    _take_turn(request, "pages")
                except TooMany as refusal:
                    return answer(request, refusal)
            return get_response(request)

    return middleware


class ApiShare(BaseThrottle):
    """Apart from that of the pages, where a token that has run wild can still be revoked."""

    def allow_request(self, request: Request, view: object) -> bool:
        _take_turn(request, "api")
        return True


def _take_turn(request: Any, channel: str) -> None:
    user, started = request.user, time.monotonic()
    if isinstance(user, User):
        max_for_tenant = MAX_PER_TENANT_FOR_STAFF if user.is_staff else MAX_PER_TENANT
        turn = shares.turn((user.pk, channel), user.tenant_id, max_for_tenant)
    else:  # an address stands in for both the user and the tenant
        address = request.META.get("REMOTE_ADDR", "")
        turn = shares.turn((address, channel), address, MAX_PER_TENANT)
    request.until_answered.enter_context(turn)
    left = max(WAIT_SECONDS - (time.monotonic() - started), WAIT_SECONDS - TURN_SECONDS)
    locks.wait_seconds.set(left)
    request.until_answered.callback(locks.wait_seconds.set, None)


def _give_back_connection() -> None:
    if not connection.in_atomic_block:
        connection.close()
