"""Checks and migrates the database before anything else uses it."""

import psycopg
import redis
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from console.core.db.schema import Schema
from console.core.ops import bootstrap, keyring
from console.environment import StartupError, command_name

# Consoles that share a database take turns at migrating it.
MIGRATION_LOCK = 0x6D6F6F72


def prepare() -> str | None:
    """Check the servers and migrate. Returns the first user's password, if that user was created just now."""
    environment = settings.MOORAGE
    try:
        redis.from_url(environment.broker_url, socket_connect_timeout=5).ping()
    except (redis.RedisError, ValueError) as error:
        raise StartupError(f"Cannot use the server in REDIS_URL: {error}") from None
    try:
        # Connect directly, since the pool would hide the cause behind a timeout.
        lock_session = psycopg.connect(**{**connection.get_connection_params(), "autocommit": True})
    except psycopg.Error as error:
        raise StartupError(f"Cannot use the server in DATABASE_URL: {error}") from None
    with lock_session:
        lock_session.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        if not check_database().is_current:
            print("Migrating the database ...", flush=True)
            call_command("migrate", verbosity=0, skip_checks=True)
        return bootstrap.start()


def check_database() -> Schema:
    """Refuse a database from a newer release, or one whose secrets the keys cannot decrypt."""
    schema = Schema()
    schema.refuse_newer()
    keyring.check()
    return schema


def require_prepared() -> None:
    if not check_database().is_current:
        raise StartupError(f"The database is not set up for this release. Run `{command_name()} setup` first.")
