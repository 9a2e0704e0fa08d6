"""Turns an API server's answers into lightkube's objects, so that an odd object spoils no list and no watch."""

import re
from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any

import msgspec
from msgspec import inspect

from .errors import BadAnswer

#: etcd takes 1.5 MiB for an object, and escapes can make its JSON six times as long.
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
        raise BadAnswer(str(error)) from error


def decode_object(data: Any, resource: Any) -> Any:
    """Kubernetes accepts values that the models do not, such as a time in the year 0. Such a field becomes None."""
    try:
        return decode(data, resource)
    except BadAnswer:
        whole = decode(data, Any)
        if not (isinstance(whole, dict) and isinstance(whole.get("metadata"), dict)):
            raise
        return _salvage(whole, inspect.type_info(resource))


def without_nulls(data: bytes) -> bytes:
    """Kubernetes stores null characters and PostgreSQL does not, so each becomes U+FFFD."""
    if b"\\u0000" not in data:
        return data
    return re.sub(rb"\\(\\|u0000)", lambda found: found[0] if found[1] == b"\\" else rb"\ufffd", data)


async def lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """httpx would also split at characters such as U+0085, which JSON leaves unescaped, and stop at 1 MiB."""
    pending = bytearray()
    async for chunk in chunks:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(pending) + end
            pending.clear()
        pending += rest
        if len(pending) > MAX_EVENT_BYTES:
            raise BadAnswer(f"An event is over {MAX_EVENT_BYTES >> 20} MiB.")


def _salvage(value: Any, expected: inspect.Type) -> Any:
    match expected, value:
        case _, None:
            return None
        case inspect.UnionType(types=options), _:
            return next((found for each in options if (found := _salvage(value, each)) is not None), None)
        case inspect.StructType(cls=cls, fields=fields), dict():
            return cls(**{each.name: _salvage(value.get(each.encode_name), each.type) for each in fields})
        case inspect.ListType(item_type=item), list():
            return [found for each in value if (found := _salvage(each, item)) is not None]
        case inspect.DateTimeType(), _:
            return _converted(value, datetime)
        case ((inspect.StructType() | inspect.ListType() | inspect.NoneType()), _):
            return None
    return value


def _converted(value: Any, type: Any) -> Any:
    try:
        return msgspec.convert(value, type)
    except msgspec.ValidationError:
        return None
