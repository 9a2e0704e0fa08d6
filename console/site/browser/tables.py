"""Reads one page of a kind's objects, with the API server's own columns."""

import base64
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from console.site.workloads import calls
from console.site.workloads.objects import Object

from .client import Client
from .discovery import Resource

PAGE_SIZE = 50
#: An API server cannot search, so a search reads up to this many rows for each page of results.
MAX_SEARCHED = 5000
MAX_CELL_LENGTH = 200
TABLE = f"{calls.JSON};as=Table;g=meta.k8s.io;v=v1,{calls.JSON}"
#: For an aggregated API that makes no tables.
PLAIN_COLUMNS = [{"name": "Name", "format": "name"}]
#: In the column "Status" of pods, nodes, jobs and volumes.
FAULT = re.compile("Err|BackOff|Failed|Evicted|OOMKilled|Invalid|NotReady|Lost")


@dataclass(frozen=True)
class Row:
    meta: Object
    #: Each column's name, with the text.
    cells: list[tuple[str, str]]

    @property
    def is_faulty(self) -> bool:
        return any(title == "Status" and FAULT.search(text) for title, text in self.cells)


@dataclass
class Table:
    #: Without the column of names.
    columns: list[Object] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    has_more_columns: bool = False
    #: How many objects were read, and how many follow if the API server knows.
    read_count: int = 0
    remaining_count: int | None = None
    next_token: str = ""


def read(client: Client, resource: Resource, token: str, search: str, *, is_wide: bool, **selectors: str) -> Table:
    table = Table(next_token=token)
    while True:
        query = {
            **selectors,
            "limit": calls.MAX_ITEMS if search else PAGE_SIZE,
            "continue": _at_present(table.next_token),
        }
        page, _ = calls.send(client.acting, calls.Request(resource.path(client.namespace, **query), accept=TABLE))
        _add_page(table, page, search.lower().split(), is_wide=is_wide)
        if not (search and table.next_token and len(table.rows) < PAGE_SIZE and table.read_count < MAX_SEARCHED):
            return table


def _add_page(table: Table, page: Object, words: list[str], *, is_wide: bool) -> None:
    columns = page.get("columnDefinitions") or PLAIN_COLUMNS
    rows = page.get("rows") or [{"object": item, "cells": []} for item in page.get("items") or ()]
    others = {index: column for index, column in enumerate(columns) if column.get("format") != "name"}
    shown = [index for index, column in others.items() if is_wide or not column.get("priority")]
    table.columns = [others[index] for index in shown]
    table.has_more_columns = any(column.get("priority") for column in others.values())
    for entry in rows:
        cells = dict(enumerate(entry["cells"]))
        row = Row(entry["object"]["metadata"], [(others[index]["name"], _as_text(cells.get(index))) for index in shown])
        text = " ".join((row.meta.get("namespace", ""), row.meta["name"], *(cell for _, cell in row.cells))).lower()
        if all(word in text for word in words):
            table.rows.append(row)
    table.read_count += len(rows)
    table.next_token = page["metadata"].get("continue", "")
    table.remaining_count = page["metadata"].get("remainingItemCount") if table.next_token else 0


def _as_text(cell: Any) -> str:
    text = cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell, ensure_ascii=False)
    return "" if text == "<none>" else text if len(text) <= MAX_CELL_LENGTH else f"{text[:MAX_CELL_LENGTH]}…"


def _at_present(token: str) -> str:
    """A token continues the list as it was, and expires. So this asks for the present, as the server's own do then."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        position = json.loads(base64.urlsafe_b64decode(f"{token}=="))
        if position["v"] == "meta.k8s.io/v1":
            return base64.urlsafe_b64encode(json.dumps(position | {"rv": -1}).encode()).decode().rstrip("=")
    return token
