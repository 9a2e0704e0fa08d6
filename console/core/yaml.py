"""Reads YAML as people write it, and writes it as they like to read it."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.representer import RoundTripRepresenter

from .problems import Invalid, Problem

MOST_BYTES = 1024 * 1024
MOST_DEPTH = 40
MOST_VALUES = 100_000


class _TextConstructor(SafeConstructor):
    """Numbers and dates keep what was typed: `1.30` is not `1.3`."""


for _tag in ("int", "float", "timestamp", "binary", "value"):
    _TextConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


class _BlockRepresenter(RoundTripRepresenter):
    def represent_text(self, text: str) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_BlockRepresenter.add_representer(str, _BlockRepresenter.represent_text)


def load_all(text: str, field: str) -> list[Any]:
    """The documents that are not empty. Errors never quote a value, since it may be a secret."""
    if len(text.encode()) > MOST_BYTES:
        raise Invalid(Problem(field, "The file is larger than 1 MiB."))
    reader = YAML(typ="safe", pure=True)
    reader.max_depth = MOST_DEPTH
    reader.Constructor = _TextConstructor
    try:
        documents = list(reader.compose_all(text))
        _check_size(documents, field)
        values = [reader.constructor.construct_document(document) for document in documents]
    except (RecursionError, MaxDepthExceededError):
        raise Invalid(Problem(field, f"The file is nested more than {MOST_DEPTH} deep.")) from None
    except DuplicateKeyError as error:
        raise Invalid(Problem(field, "A key appears twice in one mapping.", _line(error))) from None
    except (YAMLError, TypeError, ValueError, KeyError) as error:
        cause = str(getattr(error, "problem", None) or "it holds a character or a tag that cannot be read")
        raise Invalid(Problem(field, f"This is not valid YAML: {cause[:90]}.", _line(error))) from None
    return [value for value in values if value is not None]


def dump(data: Any) -> str:
    writer = YAML()
    writer.Representer = _BlockRepresenter
    writer.width = 1 << 20
    stream = io.StringIO()
    writer.dump(data, stream)
    return stream.getvalue()


def _line(error: Exception) -> int | None:
    mark = getattr(error, "problem_mark", None)
    return mark.line + 1 if mark else None


def _check_size(documents: list[Node], field: str) -> None:
    """Counts with aliases followed, which is what building and checking the values would cost."""
    pending, seen = [(document, 1) for document in documents], 0
    while pending:
        node, depth = pending.pop()
        seen += 1
        if depth > MOST_DEPTH:
            raise RecursionError
        if seen > MOST_VALUES:
            raise Invalid(Problem(field, f"The file holds more than {MOST_VALUES:,} values."))
        if isinstance(node, MappingNode):
            pending += [(child, depth + 1) for pair in node.value for child in pair]
        elif isinstance(node, SequenceNode):
            pending += [(child, depth + 1) for child in node.value]
