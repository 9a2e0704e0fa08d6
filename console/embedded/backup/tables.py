"""Dumps and loads the database as one COPY file for each table.

Unlike pg_dump's output, these files work between any versions of PostgreSQL, and need no client program. The migrations
create the tables.
"""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from console.core.db.schema import Key, Schema


def dump(folder: Path) -> list[Key]:
    """Dump a consistent snapshot, and return the migrations that had been applied."""
    folder.mkdir()
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        migrations = Schema().applied
        for path, table in _tables(_models_after(migrations), folder):
            with path.open("wb") as file, cursor.copy(f"COPY {table} TO STDOUT") as copy:
                file.writelines(copy)
    return migrations


def create(migrations: Sequence[Key]) -> None:
    executor = MigrationExecutor(connection)
    wanted = set(migrations)
    full_plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate([], plan=[step for step in full_plan if (step[0].app_label, step[0].name) in wanted])


def load(folder: Path, migrations: Sequence[Key]) -> None:
    """Replace the rows of all tables, in one transaction."""
    models = _models_after(migrations)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"TRUNCATE {', '.join(connection.ops.quote_name(model._meta.db_table) for model in models)}")
        for path, table in _tables(models, folder):
            _copy_in(cursor, path, table)
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def try_loading(folder: Path, migrations: Sequence[Key]) -> int:
    """Load each file into a temporary twin of its table, and return the number of rows. Nothing is kept."""
    models, count = _models_after(migrations), 0
    for model, (path, table) in zip(models, _tables(models, folder), strict=True):
        name = connection.ops.quote_name(model._meta.db_table)
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(f"CREATE TEMPORARY TABLE twin (LIKE {name} INCLUDING CONSTRAINTS) ON COMMIT DROP")
            _copy_in(cursor, path, f"pg_temp.twin{table.removeprefix(name)}")
            count += cursor.rowcount
            transaction.set_rollback(True)
    return count


def _copy_in(cursor: Any, path: Path, table: str) -> None:
    with path.open("rb") as file, connection.wrap_database_errors, cursor.copy(f"COPY {table} FROM STDIN") as copy:
        shutil.copyfileobj(file, copy)


def _models_after(migrations: Sequence[Key]) -> list[Any]:
    loader = Schema().loader
    state = loader.project_state([key for key in migrations if key in loader.graph.nodes])
    return [model for model in state.apps.get_models(include_auto_created=True) if not model._meta.proxy]


def _tables(models: list[Any], folder: Path) -> Iterator[tuple[Path, str]]:
    """Yield each table's file, and its name and columns for COPY."""
    quoted = connection.ops.quote_name
    for meta in (model._meta for model in models):
        columns = sorted(field.column for field in meta.local_concrete_fields)
        yield folder / meta.db_table, f"{quoted(meta.db_table)} ({', '.join(map(quoted, columns))})"
