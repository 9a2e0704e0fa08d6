"""Frequent and bulk statements in raw SQL, since Django takes longer to compile them than PostgreSQL to run them.

Nothing here calls `save` or sends its signals.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import msgspec
from django.db import connection, connections, models, transaction
from django.db.models import QuerySet

#: Fields whose values go to the driver as they are.
PLAIN_FIELDS = {
    *(models.CharField, models.TextField, models.BooleanField, models.UUIDField, models.ForeignKey),
    *(models.DateTimeField, models.PositiveIntegerField, models.PositiveBigIntegerField),
}


def insert(objects: Iterable[models.Model]) -> None:
    """Insert objects of one model. Generated primary keys are not read back.

    PostgreSQL stores the first rows while a generator makes the next ones, so that must not query the database.
    """
    remaining = iter(objects)
    first = list(islice(remaining, 2))
    if not first:
        return
    target, fields = _columns(first[0]._meta.model)
    readers = list(map(_reader, fields))
    rows = ([read(obj) for read in readers] for obj in chain(first, remaining))
    with transaction.mark_for_rollback_on_error(), connection.cursor() as cursor:
        if len(first) == 1:  # COPY takes a second round trip
            cursor.execute(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(fields))})", next(rows))
            return
        with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


@cache
def _columns(model: type[models.Model]) -> tuple[str, list[Any]]:
    """Return the table with its columns, as an insert names them, and their fields."""
    fields = [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    return f"{_quoted(model._meta.db_table)} ({', '.join(_quoted(field.column) for field in fields)})", fields


def update(changes: Sequence[tuple[models.Model, Sequence[str]]]) -> None:
    """Update objects of one model, each with its own list of columns."""
    by_columns = defaultdict(list)
    for obj, names in changes:
        by_columns[tuple(names)].append(obj)
    for names, objects in by_columns.items():
        meta = objects[0]._meta
        fields: list[Any] = [*map(meta.get_field, names), meta.pk]
        *assignments, key = (f"{_quoted(field.column)} = %s" for field in fields)
        readers = list(map(_reader, fields))
        with connection.cursor() as cursor:
            statement = f"UPDATE {_quoted(meta.db_table)} SET {', '.join(assignments)} WHERE {key}"
            cursor.executemany(statement, [[read(obj) for read in readers] for obj in objects])


def select(model: type[models.Model], column: str, **wanted: Any) -> list[tuple[Any]]:
    """Read one column of the rows whose fields have these values, each of which is text, a key or None."""
    field_of: Any = model._meta.get_field
    tests = (
        f"{_quoted(field_of(name).column)} {'IS NULL' if value is None else '= %s'}" for name, value in wanted.items()
    )
    statement = f"SELECT {_quoted(column)} FROM {_quoted(model._meta.db_table)} WHERE {' AND '.join(tests)}"
    with connection.cursor() as cursor:
        cursor.execute(statement, [value for value in wanted.values() if value is not None])
        return cursor.fetchall()


def _reader(field: Any) -> Callable[[models.Model], Any]:
    name, database = field.attname, connections["default"]
    if isinstance(field, models.JSONField) and not field.encoder:
        return lambda obj: None if (value := getattr(obj, name)) is None else msgspec.json.encode(value).decode()
    if type(field) in PLAIN_FIELDS:
        return attrgetter(name)
    return lambda obj: field.get_db_prep_save(getattr(obj, name), database)


def _quoted(name: object) -> str:
    return connection.ops.quote_name(str(name))


def compiled_once(build: Callable[[], QuerySet[Any, Any]]) -> Callable[[], set[Any]]:
    """Cache the SQL of a constant query of one column. The returned function runs it, and returns the values."""
    statement = cache(lambda: build().query.sql_with_params())

    def execute() -> set[Any]:
        with connection.cursor() as cursor:
            cursor.execute(*statement())
            return {value for [value] in cursor.fetchall()}

    return execute
