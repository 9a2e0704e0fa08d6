"""The subset of Go's encoding/gob that net/rpc and the docker-machine protocol use.

A stream is a sequence of length-prefixed messages. Each message defines a type or carries a value.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from io import BytesIO
from typing import Any

BOOL, INT, UINT, BYTES, STRING, INTERFACE = 1, 2, 3, 5, 6, 8
WIRE_TYPE = 16
MAX_BYTES = 4 * 2**20
MAX_DEPTH = 20


class Garbled(Exception):
    """The stream is not valid gob."""


@dataclass(frozen=True)
class Struct:
    fields: dict[str, int]


@dataclass(frozen=True)
class Slice:
    element: int


@dataclass(frozen=True)
class Map:
    key: int
    element: int


@dataclass(frozen=True)
class Boxed:
    """A value in an interface, with the name under which Go registered its type."""

    name: str
    type: int
    value: Any


Types = dict[int, Struct | Slice | Map]
# The built-in types that describe other types. Their IDs are fixed.
META: Types = {
    WIRE_TYPE: Struct({"ArrayT": 17, "SliceT": 19, "StructT": 20, "MapT": 23}),
    17: Struct({"CommonType": 18, "Elem": INT, "Len": INT}),
    18: Struct({"Name": STRING, "Id": INT}),
    19: Struct({"CommonType": 18, "Elem": INT}),
    20: Struct({"CommonType": 18, "Field": 22}),
    21: Struct({"Name": STRING, "Id": INT}),
    22: Slice(21),
    23: Struct({"CommonType": 18, "Key": INT, "Elem": INT}),
}


class Encoder:
    def __init__(self, types: Types) -> None:
        self.own, self.types = types, META | types

    def definitions(self) -> bytes:
        """Returns the type definitions, which are sent once before the first value."""
        described = (_int(-id) + self._value(WIRE_TYPE, _describe(id, kind)) for id, kind in self.own.items())
        return b"".join(map(_with_length, described))

    def message(self, type: int, value: Any) -> bytes:
        return _with_length(_int(type) + self._top_level(type, value))

    def _top_level(self, type: int, value: Any) -> bytes:
        """gob sends a top-level value that is not a struct as the only field of one."""
        return (b"" if isinstance(self.types.get(type), Struct) else b"\0") + self._value(type, value)

    def _value(self, type: int, value: Any) -> bytes:
        match self.types.get(type):
            case Struct(fields):
                encoded, last = b"", -1
                for index, (name, field_type) in enumerate(fields.items()):
                    if name in value:
                        encoded += _uint(index - last) + self._value(field_type, value[name])
                        last = index
                return encoded + b"\0"
            case Slice(element):
                return _uint(len(value)) + b"".join(self._value(element, item) for item in value)
            case Map(key, element):
                pairs = (self._value(key, name) + self._value(element, item) for name, item in value.items())
                return _uint(len(value)) + b"".join(pairs)
        if type == INTERFACE:
            return (
                _with_length(value.name.encode())
                + _int(value.type)
                + _with_length(self._top_level(value.type, value.value))
            )
        if type in (STRING, BYTES):
            return _with_length(value.encode() if type == STRING else value)
        return _int(value) if type == INT else _uint(value)


class Decoder:
    """A struct becomes a dict, without the fields that hold their zero value."""

    def __init__(self, read_exactly: Callable[[int], Awaitable[bytes]]) -> None:
        self.read_exactly, self.types = read_exactly, dict(META)
        self.rest, self.size = BytesIO(), 0

    async def read(self) -> Any:
        return await self._top_level(await self._next_type(), 0)

    async def _next_type(self) -> int:
        """Reads any type definitions on the way. Inside an interface, they split the value into several messages."""
        while True:
            if not self._remaining():
                await self._receive()
            number = self._int()
            if number >= 0:
                return number
            self.types[-number] = _define(await self._value(WIRE_TYPE, 0))
            if self._remaining():
                self._uint()  # the length of the next part, within an outer interface

    async def _receive(self) -> None:
        [self.size] = await self.read_exactly(1)
        if self.size > 0x7F:
            self.size = int.from_bytes(await self.read_exactly(0x100 - self.size))
        if self.size > MAX_BYTES:
            raise Garbled(f"a message is larger than {MAX_BYTES // 2**20} MiB")
        self.rest = BytesIO(await self.read_exactly(self.size))

    async def _top_level(self, type: int, depth: int) -> Any:
        if not isinstance(self.types.get(type), Struct):
            self._uint()
        return await self._value(type, depth + 1)

    async def _value(self, type: int, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise Garbled("a value is nested too deeply")
        match self.types.get(type):
            case Struct(fields):
                known, struct, index = list(fields.items()), {}, -1
                while step := self._uint():
                    index += step
                    if index >= len(known):
                        raise Garbled("a struct has more fields than its type")
                    struct[known[index][0]] = await self._value(known[index][1], depth + 1)
                return struct
            case Slice(element):
                return [await self._value(element, depth + 1) for _ in range(self._uint())]
            case Map(key, element):
                return {
                    str(await self._value(key, depth + 1)): await self._value(element, depth + 1)
                    for _ in range(self._uint())
                }
        if type != INTERFACE:
            return self._scalar(type)
        name = self._scalar(STRING)
        if not name:
            return None
        inner = await self._next_type()
        self._uint()  # its length
        return Boxed(name, inner, await self._top_level(inner, depth))

    def _scalar(self, type: int) -> Any:
        if type in (STRING, BYTES):
            data = self._take(self._uint())
            return data if type == BYTES else data.decode(errors="replace")
        if type == INT:
            return self._int()
        if type in (BOOL, UINT):
            return bool(self._uint()) if type == BOOL else self._uint()
        raise Garbled(f"a value has the unknown type {type}")

    def _remaining(self) -> int:
        return self.size - self.rest.tell()

    def _take(self, count: int) -> bytes:
        if count > self._remaining():
            raise Garbled("a message ends early")
        return self.rest.read(count)

    def _uint(self) -> int:
        [first] = self._take(1)
        return first if first <= 0x7F else int.from_bytes(self._take(0x100 - first))

    def _int(self) -> int:
        number = self._uint()
        return ~(number >> 1) if number & 1 else number >> 1


def _uint(number: int) -> bytes:
    size = (number.bit_length() + 7) // 8
    return bytes([number]) if number <= 0x7F else bytes([0x100 - size]) + number.to_bytes(size)


def _int(number: int) -> bytes:
    return _uint(~number << 1 | 1 if number < 0 else number << 1)


def _with_length(data: bytes) -> bytes:
    return _uint(len(data)) + data


def _describe(number: int, kind: Struct | Slice | Map) -> dict[str, Any]:
    common = {"CommonType": {"Id": number}}
    if isinstance(kind, Struct):
        return {"StructT": {**common, "Field": [{"Name": name, "Id": type} for name, type in kind.fields.items()]}}
    if isinstance(kind, Slice):
        return {"SliceT": {**common, "Elem": kind.element}}
    return {"MapT": {**common, "Key": kind.key, "Elem": kind.element}}


def _define(description: dict[str, Any]) -> Struct | Slice | Map:
    match description:
        case {"StructT": struct}:
            return Struct({field.get("Name", ""): field.get("Id", 0) for field in struct.get("Field", [])})
        case {"SliceT": {"Elem": element}} | {"ArrayT": {"Elem": element}}:
            return Slice(element)
        case {"MapT": {"Key": key, "Elem": element}}:
            return Map(key, element)
    raise Garbled("a type is of an unknown kind")
