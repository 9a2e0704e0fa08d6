"""Objects as YAML, with the types that kubectl would read, and the differences between two."""

import difflib
import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

from console.core.formats import yaml as limited
from console.core.values.problems import Invalid, Problem
from console.site.workloads.objects import Object

FIELD = "text"
#: difflib can take quadratic time.
MAX_COMPARED_LINES = 5000
TAG = "tag:yaml.org,2002:"
INTEGER = re.compile(r"[-+]?(0b[01_]+|0[0-7_]+|0|[1-9][0-9_]*|0x[0-9a-fA-F_]+)$")
FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$")


class _Loader(yaml.CSafeLoader):
    """As in kubectl, `0644` is octal and `no` is false, while `1:30` and a date are text."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.removeprefix(TAG) in ("bool", "null", "merge")]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }
    bool_values = {**yaml.CSafeLoader.bool_values, "y": True, "n": False}


class _Dumper(yaml.CSafeDumper):
    def represent_text(self, text: str) -> Any:
        # PyYAML alone would leave these bare, and kubectl would not read them as text.
        is_ambiguous = text in ("y", "Y", "n", "N") or FLOAT.match(text) or text.startswith("0o")
        return self.represent_scalar(f"{TAG}str", text, style="|" if "\n" in text else "'" if is_ambiguous else None)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Loader.add_implicit_resolver(f"{TAG}bool", re.compile("[yYnN]$"), list("yYnN"))
_Loader.add_implicit_resolver(f"{TAG}int", INTEGER, list("-+0123456789"))
_Loader.add_implicit_resolver(f"{TAG}float", FLOAT, list("-+.0123456789"))
_Dumper.add_representer(str, _Dumper.represent_text)


def dump(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)


def load(text: str) -> Object:
    """Raises Invalid."""
    documents = limited.load_all(text, FIELD)  # which checks the size and the syntax, and finds repeated keys
    if not documents or not isinstance(documents[0], dict):
        raise Invalid(Problem(FIELD, "Enter one object, with its apiVersion, kind and metadata."))
    if len(documents) > 1 or documents[0].get("kind") == "List":
        raise Invalid(Problem(FIELD, "Enter one object. For several at once, use kubectl apply."))
    try:
        obj: Any = next(filter(None, yaml.load_all(text, _Loader)), {})
        loaded: Object = json.loads(json.dumps(obj, allow_nan=False))  # which turns a key such as 80 into text
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise Invalid(Problem(FIELD, f"This cannot be sent as JSON: {str(error)[:300]}")) from None
    return loaded


@dataclass(frozen=True)
class Line:
    #: "added", "removed", "same" or "gap".
    change: str
    text: str


def differences(old: Any, new: Any) -> list[Line]:
    before, after = (dump(_sorted(data)).splitlines() if data else [] for data in (old, new))
    if before == after:
        return []
    if min(len(before), len(after)) > MAX_COMPARED_LINES:
        return [Line("gap", f"It changes, and has over {MAX_COMPARED_LINES:,} lines, which is too many to compare.")]
    changes = {"+": "added", "-": "removed", " ": "same"}
    lines = list(difflib.unified_diff(before, after, lineterm=""))[3:]
    return [Line(changes[line[0]], line) if line[0] in changes else Line("gap", "…") for line in lines]


def _sorted(data: Any) -> Any:
    return json.loads(json.dumps(data, sort_keys=True))
