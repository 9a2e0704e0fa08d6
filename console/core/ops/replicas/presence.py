"""Registers this process as a replica that the others can see."""

import hashlib
import logging
import os
import resource
import secrets
import socket
import threading
import time
import uuid
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NoReturn

import psycopg
from django import db
from django.conf import settings
from django.db.models.functions import Now

from console import VERSION
from console.core.models import ControlPlane
from console.core.models.replicas import LOCK_CLASS
from console.core.values.secrets import key_digest

from . import reports

logger = logging.getLogger("moorage.replicas")

HEARTBEAT_SECONDS = 2
#: PostgreSQL ends the session of a replica that is silent for this long, as when it is paused or cut off.
SESSION_TIMEOUT_SECONDS = 8
MAX_OPEN_FILES = 65536
#: The watcher has few database threads, so it retries later instead of waiting for a lock.
LOCK_TIMEOUTS = {"watch": "250ms", "worker": "8s"}
STATEMENT_TIMEOUT = "60s"
SESSION_PREFIX = "moorage "
END_ABANDONED = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND state LIKE 'idle in transaction%%'
      AND state_change < now() - make_interval(secs => %s)
      AND starts_with(application_name, %s) AND application_name <> ALL(%s)
"""


def join(process: str, port: int | None = None) -> str:
    """Register this process until it ends, and return the replica's name."""
    name = f"{process}-{secrets.token_hex(3)}"
    _raise_open_file_limit()
    db.connection.close()
    db.connection.close_pool()  # type: ignore[attr-defined]
    options = db.connection.settings_dict["OPTIONS"]
    options["application_name"] = SESSION_PREFIX + name
    timeouts = f"-c lock_timeout={LOCK_TIMEOUTS.get(process, '4s')} -c statement_timeout={STATEMENT_TIMEOUT}"
    options["options"] = f"{timeouts} {options.get('options', '')}"  # the options of DATABASE_URL come last, and win
    fields = {
        "name": name,
        "process": process,
        "fqdn": settings.MOORAGE.replica_address or socket.gethostname(),
        "port": port,
        "pid": os.getpid(),
        "location": settings.MOORAGE.location,
        "version": VERSION,
        "key_digest": key_digest(),
    }
    threading.Thread(target=_stay_registered, args=(fields,), name="presence", daemon=True).start()
    return name


def end_abandoned_transactions() -> None:
    """End the transactions of dead replicas, which would keep rows locked and could commit stale data."""
    present = [SESSION_PREFIX + name for name in ControlPlane.objects.alive().values_list("name", flat=True)]
    with db.connection.cursor() as cursor:
        cursor.execute(END_ABANDONED, [SESSION_TIMEOUT_SECONDS, SESSION_PREFIX, present])


def _stay_registered(fields: dict[str, Any]) -> NoReturn:
    while True:
        try:
            _hold_registration(fields)
        except (psycopg.Error, db.Error) as error:
            logger.warning("Lost the database, and will join again: %s", error)
        time.sleep(1)


def _hold_registration(fields: dict[str, Any]) -> NoReturn:
    # The lock lives as long as this connection, so it needs one that the pool never hands to others.
    with psycopg.connect(**{**db.connection.get_connection_params(), "autocommit": True}) as session:
        session.execute("SELECT set_config('idle_session_timeout', %s, false)", [f"{SESSION_TIMEOUT_SECONDS}s"])
        try:
            with db.transaction.atomic():
                joined = ControlPlane.objects.create(**fields)
                session.execute("SELECT pg_advisory_lock(%s::int, %s::int)", [LOCK_CLASS, joined.pk])
            gone = ControlPlane.objects.exclude(pk__in=ControlPlane.objects.alive())
            gone.filter(created_at__lt=Now() - timedelta(minutes=1)).delete()
        finally:
            db.connection.close()
        while True:
            reports.post(fields["name"])
            time.sleep(HEARTBEAT_SECONDS)
            session.execute("SELECT 1")


def _raise_open_file_limit() -> None:
    """The usual soft limit of 1,024 files is reached at about 200 watched clusters."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MAX_OPEN_FILES)), hard))


def owner_of(uid: uuid.UUID, names: Sequence[str]) -> str:
    """Choose the watcher of a cluster, by rendezvous hashing of the watchers' names.

    All watchers reach the same answer without coordination. When one joins or leaves, only its own clusters move.
    """
    return max(names, key=lambda name: hashlib.blake2b(uid.bytes + name.encode(), digest_size=8).digest())
