"""The journal of changed rows, which triggers write, so that no cascade, bulk write or raw statement is missed.

An entry has its transaction's ID, and a reader asks for those that its last snapshot could not see. So commits may come
in any order, and writers share no lock or counter. The tables are unlogged and in no backup: a crash, a failover or a
restore empties them, which starts a new epoch.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any, TypeVar
from uuid import UUID

from django.apps import apps
from django.core.exceptions import EmptyResultSet
from django.db import connection, models, transaction
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from console.core.models import Reconciled, Resource, TenantResource
from console.core.values.secrets import SecretField

from .cursor import DIGEST_BITS, END, Cursor, bounds

T = TypeVar("T")

RETENTION = timedelta(hours=1)
#: The limit applies whatever the entries' age.
MAX_ENTRIES = 500_000
#: The reconcile loop writes these all the time, and the API shows none of them.
QUEUE_COLUMNS = ("due_at", "sent_at", "lease", "lease_until")
#: Selects the entries that a snapshot could not see. Its parameters come from `_unseen_by`.
UNSEEN = "(xid >= %s::text::xid8 OR xid = ANY(%s::text::xid8[]))"


def prepare(plan: Sequence[Any] = (), **_: Any) -> None:
    """Put the triggers on the table of every kind. This runs after each `migrate`, so a new kind needs nothing."""
    tables = connection.introspection.table_names()
    if "core_journal" not in tables:
        return
    if plan:  # the earlier rows may have other columns, or values that a migration has just encrypted
        _fetch("DELETE FROM core_journal; DELETE FROM core_journal_epoch")
    for model in _models():
        if model._meta.db_table in tables:
            with connection.cursor() as cursor:
                cursor.execute(_triggers(model))


def _triggers(model: type[Resource]) -> str:
    table = _quoted(model)
    arguments = ["tenant" if issubclass(model, TenantResource) else "shared", *_unkept_columns(model)]
    record = f"EXECUTE FUNCTION core_journal_record({', '.join(map(repr, arguments))})"
    is_shown = "true"
    if issubclass(model, Reconciled):
        old, new = (", ".join(f"{row}.{column}" for column in QUEUE_COLUMNS) for row in ("OLD", "NEW"))
        is_shown = f"OLD.revision <> NEW.revision OR ({old}) IS NOT DISTINCT FROM ({new})"
    return f"""
        CREATE OR REPLACE TRIGGER journal_listing AFTER INSERT OR DELETE ON {table} FOR EACH ROW {record};
        CREATE OR REPLACE TRIGGER journal_update AFTER UPDATE ON {table} FOR EACH ROW WHEN ({is_shown}) {record};
        CREATE OR REPLACE TRIGGER journal_reset AFTER TRUNCATE ON {table} EXECUTE FUNCTION core_journal_reset();
    """


def _unkept_columns(model: type[Resource]) -> Iterator[str]:
    """List what is left out of a row's earlier values: secrets, and large status that no filter reads."""
    for field in model._meta.concrete_fields:
        is_filtered_by = field.name in (*model.spec_fields, *model.derived_fields) or field.name.endswith("labels")
        is_large = isinstance(field, models.JSONField | models.TextField | models.BinaryField)
        if isinstance(field, SecretField) or field.name in ("password", "digest") or (is_large and not is_filtered_by):
            yield str(field.column)


class _NoEpoch(Exception):
    pass


def read_consistently(read: Callable[[], T]) -> T:
    """Call `read`, whose queries then all see one snapshot. It is called again if it finds that no epoch has begun."""

    def attempt() -> T:
        if connection.in_atomic_block:
            return read()
        with transaction.atomic():
            _fetch("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            return read()

    try:
        return attempt()
    except _NoEpoch:
        _fetch("INSERT INTO core_journal_epoch DEFAULT VALUES ON CONFLICT DO NOTHING")
        return attempt()


def survey(rows: QuerySet[Any]) -> tuple[int, Cursor, int]:
    """Count the rows, and return the cursor of whoever has them all and the oldest transaction that is still known."""
    sql, parameters = _sql(rows.values_list("pk"))
    random_bits = f"('x' || right(uid::text, {DIGEST_BITS // 4}))::bit({DIGEST_BITS})::bigint"
    # The table's oid tells a copy that pg_dump made, whose transaction IDs mean nothing here, from the original.
    found = _fetch(
        f"""SELECT count, digest, name || tableoid, pg_current_snapshot()::text, oldest_xid FROM core_journal_epoch,
            (SELECT count(*), coalesce(bit_xor({random_bits}), 0) AS digest FROM ({sql}) listed (uid)) totals""",
        parameters,
    )
    if not found:
        raise _NoEpoch
    [(count, digest, epoch, snapshot, oldest_xid)] = found
    return count, Cursor(epoch, digest, ((END, snapshot),)), oldest_xid


def changed_since(rows: QuerySet[Any], snapshot: str) -> QuerySet[Any]:
    return rows.filter(pk__in=_uids(rows.model, snapshot, "true"))


def as_of(rows: QuerySet[Any], snapshot: str) -> list[Any]:
    """Run a query on the rows as they were at a snapshot.

    The result is a guess, for the caller to check: earlier values are kept only for some columns and some changes.
    """
    first_entries = f"""
        SELECT DISTINCT ON (uid) uid, before FROM core_journal
        WHERE table_name = %s AND {UNSEEN} AND (action = 'I' OR before IS NOT NULL) ORDER BY uid, written_at
    """
    return _with_earlier_rows(rows, first_entries, snapshot)


def deleted_since(rows: QuerySet[Any], snapshot: str) -> list[Any]:
    """Run a query on the last values of the rows that have been deleted since a snapshot."""
    deletions = f"SELECT uid, before FROM core_journal WHERE table_name = %s AND {UNSEEN} AND action = 'D'"
    if not _fetch(f"{deletions} LIMIT 1", [rows.model._meta.db_table, *_unseen_by(snapshot)]):
        return []
    return _with_earlier_rows(rows.filter(pk__in=_uids(rows.model, snapshot, "action = 'D'")), deletions, snapshot)


def _with_earlier_rows(rows: QuerySet[Any], entries: str, snapshot: str) -> list[Any]:
    """Shadow each table in the query by one with the entries' values, so the access filter itself judges the past."""
    sql, parameters = _sql(rows)
    shadows, shadow_parameters = [], []
    for number, model in enumerate(model for model in _models() if _quoted(model) in sql):
        table, earlier = _quoted(model), f"earlier_{number}"
        shadows.append(f"""
            {earlier} AS MATERIALIZED ({entries}),
            {table} AS NOT MATERIALIZED (
                SELECT * FROM {table} WHERE uid NOT IN (SELECT uid FROM {earlier})
                UNION ALL
                SELECT old.* FROM {earlier}, jsonb_populate_record(NULL::{table}, before) old WHERE before IS NOT NULL
            )
        """)
        shadow_parameters += [model._meta.db_table, *_unseen_by(snapshot)]
    return _fetch(f"WITH {', '.join(shadows)} {sql}", [*shadow_parameters, *parameters]) if shadows else []


def activity_since(snapshot: str) -> tuple[str, list[tuple[str, UUID | None]]]:
    """Return the current snapshot, and each table and tenant with a change since the given one."""
    found = _fetch(
        f"""SELECT pg_current_snapshot()::text, table_name, tenant_uid FROM (SELECT) always
            LEFT JOIN (SELECT DISTINCT table_name, tenant_uid FROM core_journal WHERE {UNSEEN}) changed ON true""",
        _unseen_by(snapshot) if snapshot else [None, None],
    )
    return found[0][0], [(table, tenant_uid) for _, table, tenant_uid in found if table]


def delete_expired() -> None:
    """Delete old entries, and so expire the cursors that might need them."""
    with transaction.atomic():
        # Entries newer than a running transaction stay, or even a new cursor would count as expired.
        [[oldest_kept]] = _fetch(
            """SELECT least(expired + 1, pg_snapshot_xmin(pg_current_snapshot())::text::bigint) FROM greatest(
                   (SELECT max(xid::text::bigint) FROM core_journal WHERE written_at < clock_timestamp() - %s),
                   (SELECT xid::text::bigint FROM core_journal ORDER BY core_journal.xid DESC OFFSET %s LIMIT 1),
                   0
               ) expired""",
            [RETENTION, MAX_ENTRIES],
        )
        _fetch("DELETE FROM core_journal WHERE xid < %s::text::xid8", [oldest_kept])
        _fetch("UPDATE core_journal_epoch SET oldest_xid = %s WHERE oldest_xid < %s", [oldest_kept, oldest_kept])


def _uids(model: type[Resource], snapshot: str, condition: str) -> RawSQL:
    sql = f"SELECT uid FROM core_journal WHERE table_name = %s AND {UNSEEN} AND {condition}"
    return RawSQL(sql, [model._meta.db_table, *_unseen_by(snapshot)])


def _unseen_by(snapshot: str) -> list[Any]:
    running = snapshot.rpartition(":")[2]
    return [str(bounds(snapshot)[1]), f"{{{running}}}"]


def _sql(rows: QuerySet[Any]) -> tuple[str, Any]:
    try:
        return rows.order_by().query.sql_with_params()
    except EmptyResultSet:
        return "SELECT NULL::uuid WHERE false", ()


def _fetch(sql: str, parameters: Any = None) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall()) if cursor.description else []


def _models() -> list[type[Resource]]:
    return [model for model in apps.get_models() if issubclass(model, Resource) and not model._meta.proxy]


def _quoted(model: type[Resource]) -> str:
    return connection.ops.quote_name(model._meta.db_table)
