"""The installed version of a plug-in. It stays in use until another has been installed successfully."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Self

from . import process, rpc, store
from .flags import MAX_FLAGS, Flag
from .output import Output
from .package import Package, Program


@dataclass(frozen=True)
class Release:
    url: str
    checksum: str
    domains: list[str]
    program: Program
    #: The name that the plug-in reports for itself.
    driver_name: str
    flags: list[Flag]

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Self:
        flags = [Flag.stored(flag) for flag in stored["flags"]]
        return cls(**{**stored, "program": Program(**stored["program"]), "flags": flags})

    @classmethod
    async def inspect(cls, package: Package, program: Program) -> Self:
        """Start the program, and ask for its name and its flags."""
        with store.opened("flag-lookup", {}, {}) as folder:
            async with process.running(package.path(program), program.name, folder, Output()) as plugin:
                await plugin.call("SetConfigRaw", rpc.raw(blank_state("flag-lookup").encode()))
                name = await plugin.get("DriverName", str)
                reply = await _flags_of(plugin)
        with process.parsing("its list of flags"):
            if len(reply) > MAX_FLAGS or not name.isprintable():
                raise ValueError
            flags = [Flag.decoded(flag) for flag in reply]
        return cls(package.url, package.checksum, list(package.domains), program, name.lower()[:63], flags)

    def stored(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self)))


def blank_state(machine_name: str) -> str:
    return json.dumps({"MachineName": machine_name, "StorePath": store.MOUNT_POINT})


async def _flags_of(plugin: process.Plugin) -> list[Any]:
    # Some versions of rancher/machine call the method GetFlags.
    with suppress(process.Refused):
        return await plugin.get("GetFlags", list)
    return await plugin.get("GetCreateFlags", list)
