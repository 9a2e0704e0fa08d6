"""A running plug-in that holds one machine."""

import asyncio
import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from pathlib import Path, PurePosixPath
from typing import Any

from console.core import names, ssh
from console.core.reconcile.outcomes import Failed

from ..base import Login, Progress
from . import flags, rpc, sandbox, store
from .arguments import Arguments
from .process import Broken, Plugin, Refused, understood

RECORD_SECONDS = 1.0
SETTLE_SECONDS = 300
GONE = re.compile(r"not ?found|does not exist|doesn't exist|no longer exists|could not be found|\b404\b", re.IGNORECASE)


class State(IntEnum):
    NONE, RUNNING, PAUSED, SAVED, STOPPED, STOPPING, STARTING, ERROR, TIMEOUT = range(9)


@dataclass
class Notes:
    """What is kept of a machine between runs."""

    #: Empty until Create is called. Then "creating", and at last "created" or "refused".
    stage: str = ""
    #: The driver's own state, as JSON; now, and just before Create.
    driver: str = field(default="", repr=False)
    before: str = field(default="", repr=False)
    files: dict[str, str] = field(default_factory=dict, repr=False)
    #: The credential that `driver` was made with.
    credential: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def names_no_machine(self) -> bool:
        return self.driver == self.before


class Session:
    def __init__(self, plugin: Plugin, folder: Path, notes: Notes, seconds: float) -> None:
        self.plugin, self.folder, self.notes, self.seconds = plugin, folder, notes, seconds
        self._saved = asdict(notes)

    async def load(self, state: str) -> None:
        self._hide_secrets_in(state)
        await self.plugin.call("SetConfigRaw", rpc.raw(state.encode()))

    async def dump(self) -> str:
        with understood("its state"):
            state: str = (await self.plugin.ask("GetConfigRaw", bytes)).decode()
        self._hide_secrets_in(state)
        return state

    async def configure(self, arguments: Arguments) -> None:
        await self.plugin.set_flags(arguments.flags, self.seconds)

    async def act(self, method: str) -> None:
        await self.plugin.call(method, seconds=self.seconds)

    async def follow(self, method: str, progress: Progress) -> None:
        """Act, keeping the log and the notes current. However it ends, what the plug-in last knew is kept."""
        call = asyncio.ensure_future(self.act(method))
        try:
            while not (await asyncio.wait([call], timeout=RECORD_SECONDS))[0]:
                await self.record(progress)
            call.result()
        finally:
            if not call.cancel():
                call.exception()
            await self.record(progress, patience=3)

    async def record(self, progress: Progress, patience: float | None = None) -> None:
        with suppress(Refused, Broken, TimeoutError):
            self.notes.driver = await asyncio.wait_for(self.dump(), patience)
        self.notes.files = await asyncio.to_thread(store.collect, self.folder)
        if self.notes.stage and asdict(self.notes) != self._saved:
            self._saved = asdict(self.notes)
            await progress.save(self._saved)
        for line in self.plugin.output.take():
            await progress.log(line)

    async def state(self) -> State:
        try:
            number = await self.plugin.ask("GetState", int, self.seconds)
        except Refused as refusal:
            if GONE.search(refusal.words):
                return State.NONE
            raise
        return State(number) if 0 <= number <= max(State) else State.ERROR

    async def settle(self, wanted: State) -> None:
        """Errors are passed over, as docker-machine does: a provider may not know a new machine yet."""
        deadline, pause = asyncio.get_running_loop().time() + min(SETTLE_SECONDS, self.seconds), 0.1
        while True:
            try:
                if (state := await self.state()) is wanted:
                    return
                last = f"Its state is '{state.name.lower()}'."
            except Refused as refusal:
                last = refusal.message
            if asyncio.get_running_loop().time() > deadline:
                reason = "BootFailed" if wanted is State.RUNNING else "StopFailed"
                raise Failed(reason, f"The machine is still not {wanted.name.lower()}. {last}")
            await asyncio.sleep(pause := min(pause * 2, 3))

    async def remove(self) -> None:
        """Drivers differ in whether it is an error to remove what is gone."""
        try:
            await self.act("Remove")
        except Refused as refusal:
            if not GONE.search(refusal.words) or await self.state() is not State.NONE:
                raise

    async def login(self, arguments: Arguments) -> Login:
        address, user, key_path = [
            (await self.plugin.ask(f"GetSSH{what}", str, self.seconds)).strip()
            for what in ("Hostname", "Username", "KeyPath")
        ]
        port = await self.plugin.ask("GetSSHPort", int, self.seconds) or 22
        with understood("its state"):
            private = json.loads(self.notes.driver).get("PrivateIPAddress")
        internal = str(private or await self.plugin.ask("GetIP", str, self.seconds) or address).strip()
        user = user or "root"
        if not (
            _is_host(address) and _is_host(internal) and re.fullmatch(r"\w[-\w.@]{0,63}", user) and 0 < port < 2**16
        ):
            given = self.plugin.output.mask(f"{user}@{address}:{port}, inside {internal}")[:300]
            raise Failed("DriverError", f"The plug-in gave no usable SSH address: '{given}'.")
        return Login(address, internal, user, port=port, key=self._key(key_path, arguments))

    def _key(self, path: str, arguments: Arguments) -> str:
        files = {name: base64.b64decode(text) for name, text in self.notes.files.items()}
        files |= {f"{store.GIVEN}/{key}": text.encode() for key, text in arguments.files.items()}
        try:
            content = files[str(PurePosixPath(sandbox.STORE, path).relative_to(sandbox.STORE))]
            return ssh.load_key(content.decode()).export_private_key().decode()
        except (KeyError, ValueError):
            message = f"The plug-in left no usable SSH key at '{path[:200]}'. If you gave it one, give it unencrypted."
            raise Failed("NoKey", message) from None

    def _hide_secrets_in(self, state: str) -> None:
        """Such as a root password that the driver made up."""
        with understood("its state"):
            self.plugin.output.hide(_secrets_in(json.loads(state)))


def _secrets_in(state: Any) -> Iterator[str]:
    for key, value in state.items() if isinstance(state, dict) else ():
        if isinstance(value, str) and flags.is_secret_name(key) and not value.startswith(sandbox.STORE):
            yield value
        yield from _secrets_in(value)


def _is_host(text: str) -> bool:
    return names.is_dns_name(text.lower()) or bool(re.fullmatch(r"[0-9a-fA-F:.]{2,45}", text))
