"""The /healthz and /readyz endpoints, and the heartbeats that /readyz reads."""

from contextlib import suppress

from django.core.cache import cache
from django.db import DatabaseError, connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from redis import RedisError

from console.core import disk

HEARTBEAT_SECONDS = 1
HEARTBEAT_TTL_SECONDS = 6


def record_heartbeat(process: str) -> None:
    with suppress(RedisError):
        cache.set(f"alive:{process}", 1, HEARTBEAT_TTL_SECONDS)


def readiness() -> dict[str, bool]:
    parts = dict.fromkeys(("database", "broker", "worker", "watcher"), False)
    parts["disk"] = not disk.space().is_full
    with suppress(DatabaseError), connection.cursor() as cursor:
        cursor.execute("SELECT 1")
        parts["database"] = True
    with suppress(RedisError):
        alive = cache.get_many(["alive:worker", "alive:watcher"])
        parts.update(broker=True, worker="alive:worker" in alive, watcher="alive:watcher" in alive)
    return parts


@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"alive": True})


@never_cache
def readyz(request: HttpRequest) -> JsonResponse:
    parts = readiness()
    response = JsonResponse(parts, status=200 if all(parts.values()) else 503)
    response._has_been_logged = True  # type: ignore[attr-defined]  # keeps Django from logging a 503 as an error
    return response
