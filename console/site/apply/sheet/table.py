"""Finds the headings and the rows of a sheet."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from console.core.values.problems import Invalid, Problem, suggestion
from console.site.apply.documents import Report

from .columns import ADDRESS, HOSTNAME, NAME, STANDARD_HEADINGS, fields_of, normalize

MAX_BYTES = 2 * 1024 * 1024
MAX_ROWS = 2000
MAX_COLUMNS = 200
DELIMITERS = ",;\t|"
#: Titles and empty rows may stand above the headings.
LAST_HEADING_ROW = 30
SAVE_AS = "In the spreadsheet, save it as CSV UTF-8."
NO_HEADINGS = "No row holds the headings. The first should, such as: name, address, location."


@dataclass(frozen=True)
class Table:
    #: The heading of each field, as the sheet spells it.
    headings: dict[str, str]
    #: Each row's non-empty cells by field, under the row number that a spreadsheet shows.
    rows: dict[int, dict[str, str]]


def read(content: bytes, report: Report) -> Table:
    """Raises Invalid if it cannot go on reading, and adds other errors to the report."""
    text = _decode(content)
    _, delimiter, number = max(_heading_rows(text), key=lambda candidate: candidate[0], default=(0, "", 0))
    if not number:
        raise Invalid(Problem("", NO_HEADINGS, 1))
    records = islice(_records(text, delimiter), number - 1, None)
    _, headings = next(records)
    fields = _fields(headings, number, report)
    rows: dict[int, dict[str, str]] = {}
    for number, cells in records:
        if not any(cells) or cells == headings or (0 in fields and cells[0].startswith(("#", "```"))):
            continue
        if len(rows) == MAX_ROWS:
            raise Invalid(Problem("", f"The sheet holds more than {MAX_ROWS:,} hosts.", number))
        if any(cells[len(headings) :]):
            remedy = f"Put quotes around a cell that holds {delimiter!r}."
            report.errors.append(Problem("", f"This row has more cells than there are headings. {remedy}", number))
        elif row := {field: cells[index] for index, field in fields.items() if index < len(cells) and cells[index]}:
            rows[number] = row
    if not (rows or report.errors):
        raise Invalid(Problem("", "The sheet has headings, and no host below them.", number))
    return Table({field: headings[index] for index, field in fields.items()}, rows)


def _decode(content: bytes) -> str:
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
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, [cell.strip() for cell in cells]
    except csv.Error:
        message = "A cell here is too long, or it opens a quote that does not close at its end."
        raise Invalid(Problem("", message, number + 1)) from None


def _heading_rows(text: str) -> Iterator[tuple[int, str, int]]:
    """Yields each possible heading row under each delimiter, as (count of known headings, delimiter, row number)."""
    for delimiter in DELIMITERS:
        with suppress(Invalid):
            for number, cells in islice(_records(text, delimiter), LAST_HEADING_ROW):
                known = set(fields_of(cells[:MAX_COLUMNS])) - {""}
                if known & {NAME, HOSTNAME, ADDRESS}:
                    yield len(known), delimiter, number


def _fields(headings: list[str], number: int, report: Report) -> dict[int, str]:
    """Returns the field of each known column, by the column's index."""
    if any(headings[MAX_COLUMNS:]):
        raise Invalid(Problem("", f"The sheet has more than {MAX_COLUMNS} columns.", number))
    fields: dict[int, str] = {}
    for index, field in enumerate(fields_of(headings[:MAX_COLUMNS])):
        heading = headings[index]
        if duplicate := next((headings[other] for other in fields if fields[other] == field), None):
            raise Invalid(
                Problem(heading[:80], f"This column means the same as '{duplicate}'. Keep one of them.", number)
            )
        if field:
            fields[index] = field
        elif heading:
            key = re.sub(r"\s+", "-", heading[:40].lower())
            near = "" if normalize(heading) in STANDARD_HEADINGS else suggestion(heading, STANDARD_HEADINGS)
            hint = near or f" To keep it as a tag, name it tag:{key}."
            report.warnings.append(Problem(heading[:80], f"This column is left out.{hint}", number))
    port = next((heading for heading in headings if normalize(heading) == "port"), "")
    if port and "sshPort" not in fields.values():
        message = "This is read as the port of a management agent. If it is the SSH port, name it 'ssh port'."
        report.warnings.append(Problem(port, message, number))
    return fields
