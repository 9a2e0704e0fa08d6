"""What a plug-in sees in the sandbox: its own program and its own folder."""

from pathlib import Path

from console.core.programs.sandbox import PATH, require
from console.environment import Environment

#: Where a plug-in sees its folder. It never changes, since a driver's state holds paths.
STORE = "/store"


def command(environment: Environment, binary: Path, store: Path) -> list[str]:
    inside = f"/plugin/{binary.name}"
    mounts = ["--ro-bind", str(binary), inside, "--bind", str(store), STORE, "--chdir", STORE]
    return [*require(environment), *mounts, "--remount-ro", "/", "--", inside]


def variables(driver_name: str) -> dict[str, str]:
    """All of a plug-in's environment."""
    return {"MACHINE_PLUGIN_TOKEN": "42", "MACHINE_PLUGIN_DRIVER_NAME": driver_name, "PATH": PATH, "HOME": "/tmp"}
