"""Decodes an API server's responses into lightkube's objects, so that one unusual object breaks no list or watch."""

import re
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any

import msgspec
from msgspec import inspect

from .errors import BadResponse

#: etcd allows 1.5 MiB for an object, and escapes can make its JSON six times as long.
MAX_EVENT_BYTES = 32 << 20


class _ListMeta(msgspec.Struct, rename={"token": "continue", "version": "resourceVersion"}):
    token: str | None = None
    version: str | None = None


class Page(msgspec.Struct):
    items: list[msgspec.Raw] | None
    metadata: _ListMeta = msgspec.field(default_factory=_ListMeta)


class Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


def decode(data: Any, type: Any) -> Any:
    try:
        return msgspec.json.decode(data, type=type)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadResponse(str(error)) from error


def decode_object(data: Any, resource: Any) -> Any:
    """Kubernetes accepts values that the models do not, such as a time in the year 0. Such a field becomes None."""
    try:
        return decode(data, resource)
    except BadResponse:
        untyped = decode(data, Any)
        if not (isinstance(untyped, dict) and isinstance(untyped.get("metadata"), dict)):
            raise
        return _salvage(untyped, inspect.type_info(resource))


def without_nulls(data: bytes) -> bytes:
    """Kubernetes stores null characters and PostgreSQL does not, so each becomes U+FFFD."""
    if b"\\u0000" not in data:
        return data
    # An escaped backslash is matched too, so that a "u0000" after it is left alone.
    return re.sub(rb"\\(\\|u0000)", lambda match: match[0] if match[1] == b"\\" else rb"\ufffd", data)


async def lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Splits at newlines. httpx would also split at U+0085, which JSON leaves unescaped, and stop at 1 MiB."""
    pending = bytearray()
    async for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(pending) + end
            pending.clear()
        pending += rest
        if len(pending) > MAX_EVENT_BYTES:
            raise BadResponse(f"An event is over {MAX_EVENT_BYTES >> 20} MiB.")


def _salvage(value: Any, expected: inspect.Type) -> Any:
    """Converts a value to the expected type, with None for each part that does not fit."""
    match expected, value:
        case _, None:
            return None
        case inspect.UnionType(types=options), _:
            candidates = (_salvage(value, option) for option in options)
            return next((candidate for candidate in candidates if candidate is not None), None)
        case inspect.StructType(cls=cls, fields=fields), dict():
            return cls(**{field.name: _salvage(value.get(field.encode_name), field.type) for field in fields})
        case inspect.ListType(item_type=item_type), list():
            items = (_salvage(item, item_type) for item in value)
            return [item for item in items if item is not None]
        case inspect.DateTimeType(), _:
            try:
                return msgspec.convert(value, datetime)
            except msgspec.ValidationError:
                return None
        case ((inspect.StructType() | inspect.ListType() | inspect.NoneType()), _):
            return None
    return value
