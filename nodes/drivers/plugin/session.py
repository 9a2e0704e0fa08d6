"""A running plug-in with one machine's state loaded into it."""

import asyncio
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

from . import flags, rpc, store
from .arguments import Arguments
from .process import MISSING_PROGRAM, SERVICES, Broken, Plugin, Refused, parsing

RECORD_SECONDS = 1.0
# How long an interrupted call may go on, so that the ID of a machine that was just ordered is not lost.
GRACE_SECONDS = 2.0
STATE_TIMEOUT_SECONDS = 300
HOST = r"[\w:][-\w.:]{0,252}"
USER = r"\w[-\w.@]{0,63}"
MISSING = re.compile(r"not ?found|does not exist|doesn't exist|no longer exists|could not be found|\b404\b", re.I)


class State(IntEnum):
    NONE, RUNNING, PAUSED, SAVED, STOPPED, STOPPING, STARTING, ERROR, TIMEOUT = range(9)
    #: Only rancher/machine has it.
    NOT_FOUND = 9


@dataclass
class SavedState:
    """What is stored for a machine between runs of the plug-in. The field names are keys in `Machine.state`."""

    #: Empty until Create is called. Then "creating", and at last "created" or "refused".
    stage: str = ""
    #: The plug-in's own state as JSON: `driver` is the current one, and `before` the one just before Create.
    driver: str = field(default="", repr=False)
    before: str = field(default="", repr=False)
    files: dict[str, str] = field(default_factory=dict, repr=False)
    #: The credential that is embedded in `driver`.
    credential: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def has_no_machine_id(self) -> bool:
        return self.driver == self.before


class Session:
    def __init__(self, plugin: Plugin, folder: Path, saved: SavedState, seconds: float) -> None:
        self.plugin, self.folder, self.saved, self.seconds = plugin, folder, saved, seconds
        self._last_stored = asdict(saved)

    async def load(self, state: str) -> None:
        self._hide_secrets_in(state)
        await self.plugin.call("SetConfigRaw", rpc.raw(state.encode()))

    async def dump(self) -> str:
        with parsing("its state"):
            state: str = (await self.plugin.get("GetConfigRaw", bytes)).decode()
        self._hide_secrets_in(state)
        return state

    async def configure(self, arguments: Arguments) -> None:
        flags_type = SERVICES[self.plugin.service]
        await self.plugin.call("SetConfigFromFlags", rpc.options(flags_type, arguments.flags), self.seconds)

    async def act(self, method: str) -> None:
        await self.plugin.call(method, seconds=self.seconds)

    async def act_and_record(self, method: str, progress: Progress) -> None:
        """Calls a method, and meanwhile saves the log and the state. The last state is saved however it ends."""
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
            await self.record(progress, timeout=GRACE_SECONDS)

    async def record(self, progress: Progress, timeout: float | None = None) -> None:
        lines = self.plugin.output.take()  # masked later, since the state may show them to hold a secret
        with suppress(Refused, Broken, TimeoutError):
            self.saved.driver = await asyncio.wait_for(self.dump(), timeout)
        self.saved.files = await asyncio.to_thread(store.collect, self.folder)
        if self.saved.stage and asdict(self.saved) != self._last_stored:
            self._last_stored = asdict(self.saved)
            await progress.save(self._last_stored)
        for line in lines:
            await progress.log(self.plugin.output.masked_line(line))

    async def state(self) -> State:
        try:
            number = await self.plugin.get("GetState", int, self.seconds)
        except Refused as refusal:
            if _means_gone(refusal):
                return State.NONE
            raise
        if number == State.NOT_FOUND:
            return State.NONE
        return State(number) if 0 <= number <= max(State) else State.ERROR

    async def wait_for_state(self, wanted: State) -> None:
        """Ignores errors until the deadline, as docker-machine does: a provider may not list a new machine yet."""
        deadline, pause = asyncio.get_running_loop().time() + min(STATE_TIMEOUT_SECONDS, self.seconds), 0.1
        while True:
            try:
                state = await self.state()
                if state is wanted:
                    return
                last = f"Its state is '{state.name.lower()}'."
            except Refused as refusal:
                last = refusal.message
            if asyncio.get_running_loop().time() > deadline:
                reason = "BootFailed" if wanted is State.RUNNING else "StopFailed"
                raise Failed(reason, f"The machine is still not {wanted.name.lower()}. {last}")
            pause = min(pause * 2, 3)
            await asyncio.sleep(pause)

    async def remove(self) -> None:
        """Some plug-ins report an error for a machine that is already gone, which counts as success."""
        try:
            await self.act("Remove")
        except Refused as refusal:
            if not _means_gone(refusal) or await self.state() is not State.NONE:
                raise

    async def host(self, method: str) -> str:
        return self._checked(method, await self.plugin.get(method, str, self.seconds), HOST)

    async def login(self, arguments: Arguments) -> Login:
        # The protocol has no method for the private address. Rancher reads this key too.
        with parsing("its state"):
            private = json.loads(self.saved.driver).get("PrivateIPAddress")
        user = await self.plugin.get("GetSSHUsername", str, self.seconds) or "root"
        port = await self.plugin.get("GetSSHPort", int, self.seconds) or 22
        if not 0 < port < 2**16:
            raise Failed("DriverError", f"The plug-in gives {port} as the SSH port. Check the template.")
        return Login(
            address=await self.host("GetSSHHostname"),
            internal_address=self._checked("PrivateIPAddress", private, HOST) if private else await self.host("GetIP"),
            user=self._checked("GetSSHUsername", user, USER),
            port=port,
            key=self._key(await self.plugin.get("GetSSHKeyPath", str, self.seconds), arguments),
        )

    def _checked(self, source: str, value: object, pattern: str) -> str:
        """Validates a value from the plug-in, because it ends up in SSH connections and in hosts' settings."""
        text = str(value).strip()
        if not re.fullmatch(pattern, text, re.ASCII):
            masked = self.plugin.output.masked_line(text)
            raise Failed("DriverError", f"The plug-in's {source} is '{masked}', which is not valid.")
        return text

    def _key(self, path: str, arguments: Arguments) -> str:
        if not path:  # `generic` then counts on the keys of the user who runs it
            raise Failed(
                "NoKey", "The plug-in has no SSH key, and the console's are never used. Put one in the template."
            )
        files = store.decode(self.saved.files, arguments.files)
        try:
            content = files[str(PurePosixPath(store.MOUNT_POINT, path).relative_to(store.MOUNT_POINT))]
            return ssh.load_key(content.decode()).export_private_key().decode()
        except (KeyError, ValueError):
            message = f"The plug-in left no usable SSH key at '{path[:200]}'. If you gave it one, give it unencrypted."
            raise Failed("NoKey", message) from None

    def _hide_secrets_in(self, state: str) -> None:
        """Masks secrets that only the state contains, such as a root password that the plug-in generated."""
        with parsing("its state"):
            self.plugin.output.hide(_secrets_in(json.loads(state)))


def _means_gone(refusal: Refused) -> bool:
    """A program that was "not found" says nothing about the machine."""
    return refusal.reason != MISSING_PROGRAM and bool(MISSING.search(refusal.detail))


def _secrets_in(state: Any) -> Iterator[str]:
    for key, value in state.items() if isinstance(state, dict) else ():
        if isinstance(value, str) and flags.is_secret_name(key) and not value.startswith(store.MOUNT_POINT):
            yield value
        yield from _secrets_in(value)
