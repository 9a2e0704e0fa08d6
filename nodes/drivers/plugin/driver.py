"""A downloaded plug-in, as a node driver."""

import json
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from console.core.outcomes import Failed, Retry
from console.core.values.nested import Settings
from nodes.drivers.base import Account, Driver, Login, Machine, Power, Progress

from . import flags, process, schema, store
from .arguments import Arguments
from .output import Output
from .package import Package
from .process import Refused
from .release import Release, blank_state
from .session import Notes, Session, State

#: The annotation that limits each call that involves the provider.
TIMEOUT = "callTimeoutSeconds"
CALL_SECONDS = 20 * 60
# With no secret, these drivers fall back on the cloud identity of the machine that they run on.
AMBIENT = ("amazonec2", "azure", "google")
POWER: dict[State, Power] = {
    State.NONE: "missing",
    **dict.fromkeys((State.RUNNING, State.STARTING), "on"),
    **dict.fromkeys((State.PAUSED, State.SAVED, State.STOPPED, State.STOPPING), "off"),
}


class PluginDriver(Driver[Settings]):
    # Some, such as docker-machine's `generic`, only forget a machine, and the protocol does not say which.
    may_leave_machine = True

    def __init__(
        self, name: str, package: Package, release: Release | None, annotations: Mapping[str, str], obstacle: str = ""
    ) -> None:
        self.name, self.package, self.release, self.obstacle = name, package, release, obstacle
        self.seconds = int(annotations.get(TIMEOUT, "").strip() or CALL_SECONDS)
        hints = flags.hints(release.driver_name if release else "", annotations)
        self.settings = flags.settings_of(release.flags if release else [], hints)
        self.config_schema = schema.config_schema(self.settings)
        self.credential_schema = schema.credential_schema(self.settings)

    def missing(self) -> str:
        return self.obstacle

    def describe(self, machine: Machine[Settings]) -> str:
        return f"The machine {_name(machine)} of the driver '{self.name}'"

    async def test(self, account: Account) -> None:
        await Arguments(self.settings, {}, account.credential.stored()).check_addresses(account.trusted)

    async def check(self, config: Settings, account: Account) -> None:
        arguments = await self._arguments(config, account)
        async with self._session(f"moorage-check-{uuid.uuid4().hex[:12]}", arguments, Notes()) as session:
            await session.configure(arguments)
            await session.act("PreCreateCheck")

    async def create(self, machine: Machine[Settings], progress: Progress) -> Login:
        arguments = await self._arguments(machine.config, machine.account)
        notes = await self._notes(machine, arguments)
        if notes.stage != "created":
            if notes.stage:
                await self._clear_away(machine, arguments, notes, progress)
            notes = Notes(credential=arguments.credential)
        async with self._session(_name(machine), arguments, notes) as session:
            if not notes.stage:
                await _make(session, arguments, progress)
            await session.settle(State.RUNNING)
            await session.record(progress)
            return await session.login(arguments)

    async def remove(self, machine: Machine[Settings]) -> None:
        if not machine.state:
            return
        try:
            async with self._holding(machine) as session:
                await _remove(session, _name(machine))
        except Failed as failure:
            raise Retry(failure.reason, failure.message) from None

    async def power(self, machine: Machine[Settings]) -> Power:
        if not machine.state:
            return "missing"
        async with self._holding(machine) as session:
            if (state := await session.state()) not in POWER:
                raise Retry("DriverError", f"The plug-in gives the machine's state as '{state.name.lower()}'.")
            return POWER[state]

    async def set_power(self, machine: Machine[Settings], on: bool) -> None:
        async with self._holding(machine) as session:
            if (power := POWER.get(await session.state())) == "missing":
                raise Failed("MachineGone", "This machine no longer exists. Delete the node to replace it.")
            if power != ("on" if on else "off"):
                await session.act("Start" if on else "Stop")
            elif not on:
                return
            await session.settle(State.RUNNING if on else State.STOPPED)

    async def address(self, machine: Machine[Settings]) -> str:
        async with self._holding(machine) as session:
            return await session.host("GetSSHHostname")

    async def _clear_away(
        self, machine: Machine[Settings], arguments: Arguments, notes: Notes, progress: Progress
    ) -> None:
        """The protocol cannot take up a Create where it stopped."""
        await progress.log("Removing what the last try made")
        async with self._session(_name(machine), arguments, notes) as session:
            try:
                await session.remove()
            except Refused as refusal:
                if not notes.names_no_machine:
                    raise Retry(refusal.reason, f"The last try's machine is in the way. {refusal.message}") from None
                await progress.log(f"The last try noted no machine. If there is a {_name(machine)}, remove it by hand")
        await progress.save({})

    async def _arguments(self, config: Settings, account: Account) -> Arguments:
        arguments = Arguments(self.settings, config.stored(), account.credential.stored() if account.credential else {})
        await arguments.check_addresses(account.trusted)
        if self.release and self.release.driver_name in AMBIENT:
            values = arguments.config | arguments.credential
            if unset := [each.key for each in self.settings if each.in_credential and not values.get(each.key)]:
                raise Failed("NoCredential", f"Give {' and '.join(unset)}. The console's own identity is never used.")
        return arguments

    async def _notes(self, machine: Machine[Settings], arguments: Arguments) -> Notes:
        """After a rotation, the plug-in itself shows where in its state the credential lies."""
        notes = Notes(**machine.state)
        if notes.stage and notes.credential != arguments.credential:
            old = await self._state_from(_name(machine), arguments.with_credential(notes.credential))
            new = await self._state_from(_name(machine), arguments)
            notes.driver, notes.before = (
                json.dumps(_rebased(json.loads(state), old, new)) for state in (notes.driver, notes.before)
            )
            notes.credential = arguments.credential
        return notes

    async def _state_from(self, name: str, arguments: Arguments) -> Any:
        async with self._session(name, arguments, Notes()) as session:
            with suppress(Refused):  # drivers take the values first, and then check them
                await session.configure(arguments)
            return json.loads(await session.dump())

    @asynccontextmanager
    async def _holding(self, machine: Machine[Settings]) -> AsyncIterator[Session]:
        arguments = await self._arguments(machine.config, machine.account)
        async with self._session(_name(machine), arguments, await self._notes(machine, arguments)) as session:
            yield session

    @asynccontextmanager
    async def _session(self, name: str, arguments: Arguments, notes: Notes) -> AsyncIterator[Session]:
        if not self.release:
            raise Failed("DriverUnavailable", self.obstacle)
        program = self.release.program
        binary = await self.package.binary(program)
        with store.opened(name, notes.files, arguments.files) as folder:
            async with process.running(binary, program.name, folder, Output(arguments.secrets)) as plugin:
                session = Session(plugin, folder, notes, self.seconds)
                await session.load(notes.driver or blank_state(name))
                yield session


async def _make(session: Session, arguments: Arguments, progress: Progress) -> None:
    notes = session.notes
    await session.configure(arguments)
    await session.follow("PreCreateCheck", progress)
    notes.stage, notes.before = "creating", await session.dump()
    await session.record(progress)
    try:
        await session.follow("Create", progress)
    except Refused:
        notes.stage = "refused"
        await session.record(progress)
        raise
    notes.stage = "created"
    await session.record(progress)


async def _remove(session: Session, name: str) -> None:
    try:
        await session.remove()
    except Refused as refusal:
        if not session.notes.names_no_machine:
            raise
        if session.notes.stage != "refused":  # a Create that failed by itself, and noted nothing, made nothing
            remedy = f"If the provider has a machine named {name}, remove it. Then force this deletion."
            raise Failed(
                "MachineUnknown", f"The plug-in ended before it noted a machine. {remedy}\n{refusal}"
            ) from None


def _name(machine: Machine[Settings]) -> str:
    """Unique, since plug-ins know no tags and some find a machine by its name alone."""
    return f"{machine.hostname[:50].rstrip('-')}-{machine.uid.hex[:12]}"


def _rebased(state: Any, old: Any, new: Any) -> Any:
    """The state, with what differs between `old` and `new` changed wherever it is still as in `old`."""
    if not all(isinstance(each, dict) for each in (state, old, new)):
        return new if state == old else state
    added = {key: value for key, value in new.items() if key not in old and key not in state}
    return added | {key: _rebased(value, old.get(key), new.get(key)) for key, value in state.items()}
