"""The difference that a write makes, in the API's words and without the value of any secret."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any

from django.core.exceptions import ObjectDoesNotExist

from console.core import kinds
from console.core.models import Resource
from console.core.values.secrets import SecretField

MAX_CHANGES = 200
MAX_VALUE_LENGTH = 1000
UNSET: tuple[Any, ...] = (None, "", [], {})

Difference = dict[str, Any]


def between(old: Resource | None, new: Resource | None, fields: Iterable[str]) -> list[Difference]:
    """`old` is None for a creation, and `new` for a deletion."""
    found = (difference for name in fields for difference in _of_field(old, new, name))
    kept = list(islice(found, MAX_CHANGES))
    if more := sum(1 for _ in found):
        kept.append({"field": "…", "old": None, "new": f"{more} more changes"})
    return kept


def _of_field(old: Resource | None, new: Resource | None, name: str) -> Iterator[Difference]:
    subject = old or new
    assert subject
    field = subject._meta.get_field(name)
    before, after = _value(old, name), _value(new, name)
    path = _paths(type(subject)).get(name) or f"spec.{_camel_case(name)}"
    if name == "password":  # a user with none has a random mark in its place
        before, after = (None if (each or "!").startswith("!") else each for each in (before, after))
    if isinstance(field, SecretField) or name == "password":
        if before != after:
            yield {"field": path, "old": _hidden(before), "new": _hidden(after), "secret": True}
    elif (old and new) or (after if new else before) is not False:  # a flag that is off is no news then
        yield from _of_values(path, before, after)


def _value(obj: Resource | None, name: str) -> Any:
    try:
        value = getattr(obj, name) if obj else None
    except ObjectDoesNotExist:  # it went after this object, which is going too, was read
        return None
    return value.name if isinstance(value, Resource) else None if value in UNSET else value


def _of_values(path: str, before: Any, after: Any) -> Iterator[Difference]:
    if before == after:
        return
    maps = [each or {} for each in (before, after) if each is None or isinstance(each, dict)]
    if len(maps) == 2 and any(maps):
        for key in sorted({*maps[0], *maps[1]}):
            yield from _of_values(f"{path}.{key}", maps[0].get(key), maps[1].get(key))
    elif isinstance(before, list) and isinstance(after, list) and len(_as_text([before, after])) > MAX_VALUE_LENGTH:
        # Cut to size, two long lists would read the same. What left and what came says more.
        went, came = [each for each in before if each not in after], [each for each in after if each not in before]
        yield {"field": path, "old": _brief([*went, "…"]), "new": _brief([*came, "…"])}
    else:
        yield {"field": path, "old": _brief(before), "new": _brief(after)}


def _hidden(secret: str | None) -> str | None:
    return "(secret)" if secret else None


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _brief(value: Any) -> Any:
    if len(text := _as_text(value)) <= MAX_VALUE_LENGTH:
        return value
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    return f"{text[:MAX_VALUE_LENGTH]}… ({len(text):,} characters, sha256 {digest})"


@cache
def _paths(model: type[Resource]) -> dict[str, str]:
    serializer: Any = kinds.of(model).api.serializer_class
    return {str(field.source): path for path, field in serializer().leaves()}


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
