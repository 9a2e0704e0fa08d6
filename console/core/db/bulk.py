"""Writes thousands of rows. Django spends longer on compiling such statements than PostgreSQL on running them.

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
PLAIN = {models.CharField, models.TextField, models.BooleanField, models.UUIDField, models.ForeignKey}


def insert(objects: Sequence[models.Model]) -> None:
    """All are of one model. A key that the database gives is not read back."""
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
    """Objects of one model, each with the columns to write."""
    alike = defaultdict(list)
    for obj, names in changes:
        alike[tuple(names)].append(obj)
    for names, objects in alike.items():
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
    if type(field) in PLAIN:
        return attrgetter(name)
    return lambda obj: field.get_db_prep_save(getattr(obj, name), database)


def _quoted(name: object) -> str:
    return connection.ops.quote_name(str(name))


def compiled_once(build: Callable[[], QuerySet[Any, Any]]) -> Callable[[], set[Any]]:
    """For a query of one column that never changes, and takes Django longer to compile than PostgreSQL to answer."""
    statement = cache(lambda: build().query.sql_with_params())

    def ask() -> set[Any]:
        with connection.cursor() as cursor:
            cursor.execute(*statement())
            return {value for [value] in cursor.fetchall()}

    return ask
