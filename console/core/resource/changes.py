"""Computes what a write changes, for the audit trail: with the API's field names, and without secret values."""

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
    """List the differences in these fields. `old` is None for a creation, and `new` for a deletion."""
    differences = (difference for name in fields for difference in _field_differences(old, new, name))
    listed = list(islice(differences, MAX_CHANGES))
    if more := sum(1 for _ in differences):
        listed.append({"field": "…", "old": None, "new": f"{more} more changes"})
    return listed


def _field_differences(old: Resource | None, new: Resource | None, name: str) -> Iterator[Difference]:
    subject = old or new
    assert subject
    field = subject._meta.get_field(name)
    before, after = _value(old, name), _value(new, name)
    path = _api_paths(type(subject)).get(name) or f"spec.{_camel_case(name)}"
    if name == "password":  # Django stores "!" and a random text for a user without a password
        before, after = (None if (hashed or "!").startswith("!") else hashed for hashed in (before, after))
    if isinstance(field, SecretField) or name == "password":
        if before != after:
            yield {"field": path, "old": _masked(before), "new": _masked(after), "secret": True}
    elif (old and new) or (after if new else before) is not False:  # a creation or deletion omits false flags
        yield from _value_differences(path, before, after)


def _value(obj: Resource | None, name: str) -> Any:
    try:
        value = getattr(obj, name) if obj else None
    except ObjectDoesNotExist:  # the related object was deleted after this one was read
        return None
    if isinstance(value, Resource):
        return value.name
    return None if value in UNSET else value


def _value_differences(path: str, before: Any, after: Any) -> Iterator[Difference]:
    if before == after:
        return
    if isinstance(before, dict | None) and isinstance(after, dict | None) and (before or after):
        before, after = before or {}, after or {}
        for key in sorted({*before, *after}):
            yield from _value_differences(f"{path}.{key}", before.get(key), after.get(key))
    elif isinstance(before, list) and isinstance(after, list) and len(_as_text([before, after])) > MAX_VALUE_LENGTH:
        # Two long lists could look the same once truncated, so only the items that differ are recorded.
        removed = [item for item in before if item not in after]
        added = [item for item in after if item not in before]
        yield {"field": path, "old": _truncated([*removed, "…"]), "new": _truncated([*added, "…"])}
    else:
        yield {"field": path, "old": _truncated(before), "new": _truncated(after)}


def _masked(secret: str | None) -> str | None:
    return "(secret)" if secret else None


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _truncated(value: Any) -> Any:
    text = _as_text(value)
    if len(text) <= MAX_VALUE_LENGTH:
        return value
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]
    return f"{text[:MAX_VALUE_LENGTH]}… ({len(text):,} characters, sha256 {digest})"


@cache
def _api_paths(model: type[Resource]) -> dict[str, str]:
    serializer: Any = kinds.of(model).api.serializer_class
    return {str(field.source): path for path, field in serializer().leaves()}


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
