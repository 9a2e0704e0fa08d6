"""A client for Go's net/rpc over HTTP. Calls may overlap, as a heartbeat overlaps a long one."""

import asyncio
import itertools
from typing import Any, Self

from . import gob

REQUEST, NOTHING, STRINGS, VALUES, OPTIONS = range(65, 70)
ENCODER = gob.Encoder(
    {
        REQUEST: gob.Struct({"ServiceMethod": gob.STRING, "Seq": gob.UINT}),
        NOTHING: gob.Struct({}),
        STRINGS: gob.Slice(gob.STRING),
        VALUES: gob.Map(gob.STRING, gob.INTERFACE),
        OPTIONS: gob.Struct({"Values": VALUES}),
    }
)
BASIC = {bool: ("bool", gob.BOOL), int: ("int", gob.INT), str: ("string", gob.STRING), list: ("[]string", STRINGS)}
NO_ARGUMENT = ENCODER.message(NOTHING, {})
#: What a connection raises when the other end has gone.
LOST = (OSError, EOFError)


class ServerError(Exception):
    """The method returned an error."""


def raw(data: bytes) -> bytes:
    return ENCODER.message(gob.BYTES, data)


def options(type_name: str, values: dict[str, Any]) -> bytes:
    boxed = {name: gob.Boxed(*BASIC[type(value)], value) for name, value in values.items()}
    return ENCODER.message(gob.INTERFACE, gob.Boxed(type_name, OPTIONS, {"Values": boxed}))


class Client:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.writer, self.numbers = writer, itertools.count(1)
        self.waiting: dict[int, asyncio.Future[tuple[str, Any]]] = {}
        self.receiver = asyncio.ensure_future(self._receive(gob.Decoder(reader.readexactly)))

    @classmethod
    async def connect(cls, port: int) -> Self:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        try:
            writer.write(b"CONNECT /_goRPC_ HTTP/1.0\n\n")
            if await reader.readexactly(12) != b"HTTP/1.0 200":
                raise gob.Garbled("its port does not serve Go's net/rpc")
            await reader.readuntil(b"\n\n")
        except BaseException:
            writer.close()
            raise
        writer.write(ENCODER.definitions())
        return cls(reader, writer)

    async def call(self, method: str, argument: bytes = NO_ARGUMENT) -> Any:
        number = next(self.numbers)
        future = self.waiting[number] = asyncio.get_running_loop().create_future()
        try:
            if not self.receiver.done():
                self.writer.write(ENCODER.message(REQUEST, {"ServiceMethod": method, "Seq": number}) + argument)
            either: list[asyncio.Future[Any]] = [future, self.receiver]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self.waiting[number]
        if not future.done():
            raise self.receiver.result()
        error, reply = future.result()
        if error:
            raise ServerError(error)
        return reply

    def close(self) -> None:
        self.receiver.cancel()
        self.writer.transport.abort()

    async def _receive(self, decoder: gob.Decoder) -> Exception:
        """Delivers replies until the connection breaks, and then returns that error."""
        try:
            while True:
                match await decoder.read(), await decoder.read():
                    case {"Seq": int(number)} as header, reply:
                        future = self.waiting.get(number)
                        if future and not future.done():
                            future.set_result((str(header.get("Error", "")), reply))
                    case _:
                        raise gob.Garbled("an answer has no header")
        except (*LOST, gob.Garbled) as error:
            return error
