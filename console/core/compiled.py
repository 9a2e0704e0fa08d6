from collections.abc import Callable
from functools import cache
from typing import Any

from django.db import connection
from django.db.models import QuerySet


def compiled_once(build: Callable[[], QuerySet[Any, Any]]) -> Callable[[], set[Any]]:
    """For a query of one column that never changes, and takes Django longer to compile than PostgreSQL to answer."""
    statement = cache(lambda: build().query.sql_with_params())

    def ask() -> set[Any]:
        with connection.cursor() as cursor:
            cursor.execute(*statement())
            return {value for [value] in cursor.fetchall()}

    return ask
