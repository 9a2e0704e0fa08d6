"""The version of a plug-in that is installed. It stays in use until another has been installed in full."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Self

from . import process, rpc, sandbox, store
from .flags import MAX_FLAGS, Flag
from .output import Output
from .package import Package, Program


@dataclass(frozen=True)
class Release:
    url: str
    checksum: str
    domains: list[str]
    program: Program
    #: What the driver calls itself.
    driver_name: str
    flags: list[Flag]

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        flags = [Flag.stored(each) for each in stored["flags"]]
        return cls(**{**stored, "program": Program(**stored["program"]), "flags": flags})

    @classmethod
    async def examine(cls, package: Package, program: Program) -> Self:
        """Start the program, and ask for its name and its flags."""
        with store.opened("flag-lookup", {}, {}) as folder:
            async with process.running(package.path(program), program.name, folder, Output()) as plugin:
                await plugin.call("SetConfigRaw", rpc.raw(blank_state("flag-lookup").encode()))
                name = await plugin.ask("DriverName", str)
                answer = await _flags_of(plugin)
        with process.understood("its list of flags"):
            if len(answer) > MAX_FLAGS or not name.isprintable():
                raise ValueError
            flags = [Flag.decoded(each) for each in answer]
        return cls(package.url, package.checksum, list(package.domains), program, name.lower()[:63], flags)

    def stored(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self)))


def blank_state(machine_name: str) -> str:
    return json.dumps({"MachineName": machine_name, "StorePath": sandbox.STORE})


async def _flags_of(plugin: process.Plugin) -> list[Any]:
    # For a while, rancher/machine had another name for it.
    with suppress(process.Refused):
        return await plugin.ask("GetFlags", list)
    return await plugin.ask("GetCreateFlags", list)
