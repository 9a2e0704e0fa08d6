"""What `up` does with the database before the other processes start."""

import psycopg
import redis
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from console.core import bootstrap
from console.environment import StartupError

# Consoles that share a database take turns at migrating it.
MIGRATION_LOCK = 0x6D6F6F72


def prepare() -> str | None:
    """Returns the first user's password, if that user was made just now."""
    environment = settings.MOORAGE
    try:
        redis.from_url(environment.broker_url, socket_connect_timeout=5).ping()
    except (redis.RedisError, ValueError) as error:
        raise StartupError(f"Cannot use the server in REDIS_URL: {error}") from None
    try:
        # Straight to the server, since the pool would hide the cause behind a time-out.
        guard = psycopg.connect(**{**connection.get_connection_params(), "autocommit": True})
    except psycopg.Error as error:
        raise StartupError(f"Cannot use the server in DATABASE_URL: {error}") from None
    with guard:
        guard.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            print("Migrating the database ...", flush=True)
            call_command("migrate", verbosity=0, skip_checks=True)
        return bootstrap.start()
