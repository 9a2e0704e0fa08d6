"""Saves, restores and empties the test database's rows in plain SQL, many times faster than through Django."""

from functools import cache

from django.db import connection

#: Django fills these as it migrates, and no test changes them.
FIXED_TABLES = {"django_migrations", "django_content_type", "auth_permission"}


@cache
def _tables():
    return sorted(set(connection.introspection.table_names()) - FIXED_TABLES)


def save():
    """Every row as JSON, by table."""
    saved = {}
    with connection.cursor() as cursor:
        for table in _tables():
            cursor.execute(f"SELECT json_agg(saved)::text FROM {table} saved")
            if rows := cursor.fetchone()[0]:
                saved[table] = rows
    return saved


def restore(saved):
    insert = "INSERT INTO {0} SELECT * FROM json_populate_recordset(NULL::{0}, %s) ON CONFLICT DO NOTHING"
    with connection.cursor() as cursor:
        cursor.execute(";".join(map(insert.format, saved)), list(saved.values()))


def delete_all():
    """The replica role turns off foreign keys, and the trigger that keeps the audit trail append-only."""
    deletes = ";".join(f"DELETE FROM {table}" for table in _tables())
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN; SET LOCAL session_replication_role = replica; {deletes}; COMMIT")
