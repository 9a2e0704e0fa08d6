"""Bulk writes in raw SQL, since Django takes longer to compile such statements than PostgreSQL to run them.

Nothing here calls `save` or sends its signals.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec
from django.db import connection, connections, models
from django.db.models import QuerySet

#: Fields whose values go to the driver as they are.
PLAIN_FIELDS = {models.CharField, models.TextField, models.BooleanField, models.UUIDField, models.ForeignKey}


def insert(objects: Sequence[models.Model]) -> None:
    """Insert objects of one model. Generated primary keys are not read back."""
    if not objects:
        return
    meta = objects[0]._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    readers = list(map(_reader, fields))
    statement = f"COPY {_quoted(meta.db_table)} ({', '.join(_quoted(field.column) for field in fields)}) FROM STDIN"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(statement) as copy:
        for obj in objects:
            copy.write_row([read(obj) for read in readers])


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


def _reader(field: Any) -> Callable[[models.Model], Any]:
    name, database = field.attname, connections["default"]
    if isinstance(field, models.JSONField):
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
