"""Finds the headings and the rows of a sheet."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from console.core.values.problems import Invalid, Problem, suggestion
from console.site.apply.documents import Notes

from .columns import ADDRESS, HOSTNAME, NAME, USUAL, fields_of, letters

MAX_BYTES, MAX_ROWS, MAX_COLUMNS = 2 * 1024 * 1024, 2000, 200
DELIMITERS = ",;\t|"
#: Titles and empty rows may stand above the headings.
LAST_HEADING_ROW = 30
SAVE_AS = "In the spreadsheet, save it as CSV UTF-8."
NO_HEADINGS = "No row holds the headings. The first should, such as: name, address, location."


@dataclass(frozen=True)
class Table:
    #: By field, as typed.
    headings: dict[str, str]
    #: By the number that a spreadsheet shows: the cells that are not empty, by field.
    rows: dict[int, dict[str, str]]


def read(content: bytes, notes: Notes) -> Table:
    """Raises Invalid for what stops the reading."""
    text = _text(content)
    _, delimiter, number = max(_heading_rows(text), key=lambda found: found[0], default=(0, "", 0))
    if not number:
        raise Invalid(Problem("", NO_HEADINGS, 1))
    records = islice(_records(text, delimiter), number - 1, None)
    _, typed = next(records)
    fields, rows = _fields(typed, number, notes), dict[int, dict[str, str]]()
    for number, cells in records:
        if not any(cells) or cells == typed or (0 in fields and cells[0].startswith(("#", "```"))):
            continue
        if len(rows) == MAX_ROWS:
            raise Invalid(Problem("", f"The sheet holds more than {MAX_ROWS:,} hosts.", number))
        if any(cells[len(typed) :]):
            message = (
                f"This row has more cells than there are headings. Put quotes around a cell that holds {delimiter!r}."
            )
            notes.errors.append(Problem("", message, number))
        elif row := {field: cells[index] for index, field in fields.items() if index < len(cells) and cells[index]}:
            rows[number] = row
    if not (rows or notes.errors):
        raise Invalid(Problem("", "The sheet has headings, and no host below them.", number))
    return Table({field: typed[index] for index, field in fields.items()}, rows)


def _text(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise Invalid(Problem("", "The file is larger than 2 MiB."))
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(Problem("", f"The file is not text in UTF-8. {SAVE_AS}")) from None
    if "\x00" in text:
        raise Invalid(Problem("", f"The file holds a null character. {SAVE_AS}"))
    return text


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    number, reader = (
        0,
        csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True),
    )
    try:
        for number, cells in enumerate(reader, 1):
            yield number, [cell.strip() for cell in cells]
    except csv.Error:
        message = "A cell here is too long, or it opens a quote that does not close at its end."
        raise Invalid(Problem("", message, number + 1)) from None


def _heading_rows(text: str) -> Iterator[tuple[int, str, int]]:
    """Each row that could be, under each delimiter, with how many of its headings are known."""
    for delimiter in DELIMITERS:
        with suppress(Invalid):
            for number, cells in islice(_records(text, delimiter), LAST_HEADING_ROW):
                known = set(fields_of(cells[:MAX_COLUMNS])) - {""}
                if known & {NAME, HOSTNAME, ADDRESS}:
                    yield len(known), delimiter, number


def _fields(headings: list[str], number: int, notes: Notes) -> dict[int, str]:
    """By the column's index."""
    if any(headings[MAX_COLUMNS:]):
        raise Invalid(Problem("", f"The sheet has more than {MAX_COLUMNS} columns.", number))
    fields: dict[int, str] = {}
    for index, field in enumerate(fields_of(headings[:MAX_COLUMNS])):
        heading = headings[index]
        if twin := next((headings[each] for each in fields if fields[each] == field), None):
            raise Invalid(Problem(heading[:80], f"This column means the same as '{twin}'. Keep one of them.", number))
        if field:
            fields[index] = field
        elif heading:
            key = re.sub(r"\s+", "-", heading[:40].lower())
            near = "" if letters(heading) in USUAL else suggestion(heading, USUAL)
            hint = near or f" To keep it as a tag, head it tag:{key}."
            notes.warnings.append(Problem(heading[:80], f"This column is left out.{hint}", number))
    if "sshPort" not in fields.values() and (port := next((each for each in headings if letters(each) == "port"), "")):
        message = "This is read as the port of a management agent. If it is that of SSH, head it 'ssh port'."
        notes.warnings.append(Problem(port, message, number))
    return fields
