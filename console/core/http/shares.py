"""Limits how many requests one web process serves at a time for each user and each tenant."""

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

from .unavailable import response_for

MAX_PER_USER = 4
#: Out of the 48 database connections.
MAX_PER_TENANT = 12
#: Administrators get more, so that they can still disable the users who fill the tenant's share.
MAX_PER_TENANT_FOR_STAFF = 16
MAX_WAITING_PER_USER = 64
#: The longest that a request waits for a slot.
SLOT_WAIT_SECONDS = 4
#: The longest that it waits for a slot and its tenant's lock together.
WAIT_SECONDS = 4.5
#: For this long after another tenant's request, each user's requests run one at a time.
SHARED_SECONDS = 5
#: Even then, a request that has run this long no longer blocks its user's next one.
OVERTAKE_SECONDS = 0.5
HEALTH_CHECKS = ("/healthz", "/readyz")
TOO_MANY = f"You have too many requests under way. Send at most {MAX_PER_USER} at a time."


class Shares:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, list[threading.Event]] = defaultdict(list)
        #: When each user with a running request last started one.
        self._user_started: dict[Hashable, float] = {}
        #: The same for the two most recent tenants.
        self._tenant_started: dict[Hashable, float] = {}

    @contextmanager
    def turn(self, user: Hashable, tenant: Hashable, max_for_tenant: int) -> Iterator[None]:
        """Waits for a slot, and holds it for the length of the block. Raises TooMany."""
        deadline = time.monotonic() + SLOT_WAIT_SECONDS
        with self._first_in_queue(user, deadline), self._changed:
            while not self._has_room(user, tenant, max_for_tenant):
                _release_connection()
                if time.monotonic() > deadline:
                    raise TooMany(TOO_MANY)
                self._changed.wait(OVERTAKE_SECONDS / 5)
            self._running.update([user, tenant])
            self._user_started[user] = now = time.monotonic()
            others = [(other, started) for other, started in self._tenant_started.items() if other != tenant]
            self._tenant_started = dict([*others[-1:], (tenant, now)])
        try:
            yield
        finally:
            with self._changed:
                self._running -= Counter([user, tenant])
                if user not in self._running:
                    del self._user_started[user]
                self._changed.notify_all()

    def _has_room(self, user: Hashable, tenant: Hashable, max_for_tenant: int) -> bool:
        if self._running[user] >= MAX_PER_USER or self._running[tenant] >= max_for_tenant:
            return False
        now = time.monotonic()
        if not self._running[user] or now - self._user_started[user] >= OVERTAKE_SECONDS:
            return True
        # Python runs one thread at a time, so a user's parallel requests only take time from other tenants.
        recent = (other for other, started in self._tenant_started.items() if now - started < SHARED_SECONDS)
        return all(other == tenant for other in recent)

    @contextmanager
    def _first_in_queue(self, user: Hashable, deadline: float) -> Iterator[None]:
        """Waits until the user's earlier requests have started, so that they start in order of arrival."""
        is_first = threading.Event()
        with self._changed:
            queue = self._waiting[user]
            if len(queue) >= MAX_WAITING_PER_USER:
                raise TooMany(TOO_MANY)
            queue.append(is_first)
            queue[0].set()
        try:
            if not is_first.is_set():
                _release_connection()
                if not is_first.wait(deadline - time.monotonic()):
                    raise TooMany(TOO_MANY)
            yield
        finally:
            with self._changed:
                queue.remove(is_first)
                if queue:
                    queue[0].set()
                else:
                    del self._waiting[user]


shares = Shares()


def share_requests(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware that holds a page request's slot. The API authenticates later, so there `ApiShare` takes it."""

    def middleware(request: Any) -> HttpResponse:
        with ExitStack() as request.held_slots:
            if not request.path.startswith(("/api/", *HEALTH_CHECKS)):
                try:
                    _take_slot(request, "pages")
                except TooMany as refusal:
                    return response_for(request, refusal)
            return get_response(request)

    return middleware


class ApiShare(BaseThrottle):
    """Takes an API request's slot. A user's pages have their own, so a runaway token can still be revoked there."""

    def allow_request(self, request: Request, view: object) -> bool:
        _take_slot(request, "api")
        return True


def _take_slot(request: Any, channel: str) -> None:
    user = request.user
    started = time.monotonic()
    if isinstance(user, User):
        max_for_tenant = MAX_PER_TENANT_FOR_STAFF if user.is_staff else MAX_PER_TENANT
        turn = shares.turn((user.pk, channel), user.tenant_id, max_for_tenant)
    else:  # an address stands in for both the user and the tenant
        address = request.META.get("REMOTE_ADDR", "")
        turn = shares.turn((address, channel), address, MAX_PER_TENANT)
    request.held_slots.enter_context(turn)
    remaining = max(WAIT_SECONDS - (time.monotonic() - started), WAIT_SECONDS - SLOT_WAIT_SECONDS)
    locks.wait_seconds.set(remaining)
    request.held_slots.callback(locks.wait_seconds.set, None)


def _release_connection() -> None:
    if not connection.in_atomic_block:
        connection.close()
