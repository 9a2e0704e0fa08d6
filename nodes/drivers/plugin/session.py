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

from console.core.net import ssh
from console.core.outcomes import Failed
from nodes.drivers.base import Login, Progress

from . import flags, rpc, sandbox, store
from .arguments import Arguments
from .process import Broken, Plugin, Refused, understood

RECORD_SECONDS = 1.0
# Before an interrupted call is killed, so that the id of a machine that was just ordered is not lost.
GRACE_SECONDS = 2.0
SETTLE_SECONDS = 300
HOST, USER = r"[\w:][-\w.:]{0,252}", r"\w[-\w.@]{0,63}"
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
        except asyncio.CancelledError:
            await asyncio.wait([call], timeout=GRACE_SECONDS)
            raise
        finally:
            if not call.cancel():
                call.exception()
            await self.record(progress, patience=GRACE_SECONDS)

    async def record(self, progress: Progress, patience: float | None = None) -> None:
        lines = self.plugin.output.take()  # masked later, since the state may show them to hold a secret
        with suppress(Refused, Broken, TimeoutError):
            self.notes.driver = await asyncio.wait_for(self.dump(), patience)
        self.notes.files = await asyncio.to_thread(store.collect, self.folder)
        if self.notes.stage and asdict(self.notes) != self._saved:
            self._saved = asdict(self.notes)
            await progress.save(self._saved)
        for line in lines:
            await progress.log(self.plugin.output.shown(line))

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

    async def host(self, method: str) -> str:
        return self._checked(method, await self.plugin.ask(method, str, self.seconds), HOST)

    async def login(self, arguments: Arguments) -> Login:
        # Rancher reads this key too. It has no method of its own.
        with understood("its state"):
            private = json.loads(self.notes.driver).get("PrivateIPAddress")
        user = await self.plugin.ask("GetSSHUsername", str, self.seconds) or "root"
        port = await self.plugin.ask("GetSSHPort", int, self.seconds) or 22
        if not 0 < port < 2**16:
            raise Failed("DriverError", f"The plug-in gives {port} as the SSH port. Check the template.")
        return Login(
            address=await self.host("GetSSHHostname"),
            internal_address=self._checked("PrivateIPAddress", private, HOST) if private else await self.host("GetIP"),
            user=self._checked("GetSSHUsername", user, USER),
            port=port,
            key=self._key(await self.plugin.ask("GetSSHKeyPath", str, self.seconds), arguments),
        )

    def _checked(self, source: str, value: object, pattern: str) -> str:
        """These reach SSH and the settings of hosts."""
        if not re.fullmatch(pattern, text := str(value).strip(), re.ASCII):
            raise Failed(
                "DriverError", f"The plug-in's {source} is '{self.plugin.output.shown(text)}', which is not valid."
            )
        return text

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
