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

from console.core.db import locks
from console.core.models import User
from console.core.values.problems import TooMany

from .unavailable import answer

MAX_PER_USER = 4
#: Of the 48 database connections. Administrators have more, so that they can still disable those who use the rest.
MAX_PER_TENANT, MAX_PER_TENANT_FOR_STAFF = 12, 16
MAX_WAITING_PER_USER = 64
#: A request spends at most this long on its turn, and at most the other on its turn and its tenant's lock together.
TURN_SECONDS, WAIT_SECONDS = 4, 4.5
#: For this long after another tenant's request, a user's go one at a time. Only a slow one is overtaken.
SHARED_SECONDS, OVERTAKE_SECONDS = 5, 0.5
HEALTH_CHECKS = ("/healthz", "/readyz")
TOO_MANY = f"You have too many requests under way. Send at most {MAX_PER_USER} at a time."


class Shares:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, list[threading.Event]] = defaultdict(list)
        #: When each user who has a request running last began one, and when the last two tenants did.
        self._user_began: dict[Hashable, float] = {}
        self._tenant_began: dict[Hashable, float] = {}

    @contextmanager
    def turn(self, user: Hashable, tenant: Hashable, max_for_tenant: int) -> Iterator[None]:
        """Raises TooMany."""
        deadline = time.monotonic() + TURN_SECONDS
        with self._first_in_line(user, deadline), self._changed:
            while not self._has_room(user, tenant, max_for_tenant):
                _give_back_connection()
                if time.monotonic() > deadline:
                    raise TooMany(TOO_MANY)
                self._changed.wait(OVERTAKE_SECONDS / 5)
            self._running.update([user, tenant])
            self._user_began[user] = now = time.monotonic()
            others = [each for each in self._tenant_began.items() if each[0] != tenant]
            self._tenant_began = dict([*others[-1:], (tenant, now)])
        try:
            yield
        finally:
            with self._changed:
                self._running -= Counter([user, tenant])
                if user not in self._running:
                    del self._user_began[user]
                self._changed.notify_all()

    def _has_room(self, user: Hashable, tenant: Hashable, max_for_tenant: int) -> bool:
        """Python runs one thread at a time, so each more of one user's only takes time from the other tenants."""
        if self._running[user] >= MAX_PER_USER or self._running[tenant] >= max_for_tenant:
            return False
        now = time.monotonic()
        is_shared = any(each != tenant and now - began < SHARED_SECONDS for each, began in self._tenant_began.items())
        return not (is_shared and self._running[user] and now - self._user_began[user] < OVERTAKE_SECONDS)

    @contextmanager
    def _first_in_line(self, user: Hashable, deadline: float) -> Iterator[None]:
        """A user's requests start in the order in which they came."""
        is_first = threading.Event()
        with self._changed:
            if len(line := self._waiting[user]) >= MAX_WAITING_PER_USER:
                raise TooMany(TOO_MANY)
            line.append(is_first)
            line[0].set()
        try:
            if not is_first.is_set():
                _give_back_connection()
                if not is_first.wait(deadline - time.monotonic()):
                    raise TooMany(TOO_MANY)
            yield
        finally:
            with self._changed:
                line.remove(is_first)
                if line:
                    line[0].set()
                else:
                    del self._waiting[user]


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
