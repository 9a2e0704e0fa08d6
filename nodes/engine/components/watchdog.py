"""The unit that restores a host's network by itself. A change to it restarts nothing else, and so needs no plan."""

from pathlib import Path

from nodes.host_paths import CONFIG
from nodes.hostprep.ownership import UNINSTALL
from nodes.hostprep.preflight import UNINSTALL_FILE

from . import network
from .base import RESTARTS, Component, unit_file

UNIT = "moorage-watchdog"
PATH = f"{CONFIG}/watchdog.sh"
_UNIT_FILE = unit_file(
    UNIT, "Network watchdog", [f"After={network.UNIT}.service"], f"ExecStart=/bin/sh {PATH}", *RESTARTS
)
# It brings the uninstall script along, since one that an earlier Moorage left would not stop it.
COMPONENT = Component(
    UNIT,
    {**_UNIT_FILE, PATH: Path(__file__).with_name("watchdog.sh").read_text(), UNINSTALL_FILE: UNINSTALL.read_text()},
)
