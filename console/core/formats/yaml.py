"""Loads YAML with limits and without type guessing, and dumps it in block style."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import RoundTripRepresenter

from console.core.values.problems import Invalid, Problem

from .yaml_reader import Reader

MAX_BYTES = 1024 * 1024
MAX_VALUES = 100_000


class _BlockRepresenter(RoundTripRepresenter):
    def represent_text(self, text: str) -> Any:
        style = "|" if "\n" in text else None
        if not re.sub("[\n\t]", "", text).isprintable():
            style = '"'  # only double quotes keep every character, such as a carriage return
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_BlockRepresenter.add_representer(str, _BlockRepresenter.represent_text)


def load_all(text: str, field: str) -> list[Any]:
    """Return the documents that are not empty. Numbers and dates stay text, so `1.30` does not become `1.3`."""
    if len(text.encode()) > MAX_BYTES:
        raise Invalid(Problem(field, "The file is larger than 1 MiB."))
    reader = Reader(field, MAX_VALUES)
    documents = reader.read(text)
    if reader.duplicates:
        raise Invalid(reader.duplicates[0])
    return [document.plain(flags=True) for document in documents]


def dump(data: Any) -> str:
    writer = YAML()
    writer.Representer = _BlockRepresenter
    writer.width = 1 << 20
    stream = io.StringIO()
    writer.dump(data, stream)
    return stream.getvalue()
