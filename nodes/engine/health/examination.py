"""Gathers a host's facts, each kind in one SSH call."""

import shlex
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from django.utils import timezone

from console.core.outcomes import Failed
from nodes.hostprep.preflight import PROGRAMS
from nodes.ssh.shell import Shell
from nodes.values.health import facts
from nodes.values.health.facts import Facts
from nodes.values.health.manifest import Manifest
from nodes.values.health.system import System

T = TypeVar("T")
EXAMINE = Path(__file__).with_name("examine.sh").read_text()
SYSTEM = Path(__file__).with_name("system.sh").read_text()
EXAMINE_SECONDS = 30
SYSTEM_SECONDS = 150
MAX_OUTPUT_BYTES = 1 << 20


async def examine(shell: Shell, manifest: Manifest) -> Facts:
    values = {
        "units": " ".join(manifest.units),
        "files": " ".join(manifest.files),
        "unit_files": " ".join(path for path in manifest.files if path.endswith(".service")),
        "binaries": " ".join(manifest.binaries),
        "certificates": " ".join(manifest.certificates),
        "programs": " ".join(PROGRAMS),
        "targets": " ".join(target.key for target in manifest.targets),
        "ctr": manifest.ctr if manifest.images else "",
        "wanted_images": "\n".join(manifest.images),
    }
    script = "".join(f"{name}={shlex.quote(value)}\n" for name, value in values.items()) + EXAMINE
    await shell.session()  # first, so that connecting does not widen the time that the clock is compared with
    started = time.time()
    output = await shell.read(script, MAX_OUTPUT_BYTES, EXAMINE_SECONDS)
    found = _understood(lambda: facts.parse(output, started, time.time()))
    owners = {stem: name for name, unit in manifest.units.items() for stem in unit.certificates}
    certificates = {stem: expiry for stem, expiry in found.certificates.items() if stem in owners}
    units = {name: unit for name, unit in found.units.items() if name in manifest.units}
    return replace(found, owners=owners, certificates=certificates, units=units)


async def read_system(shell: Shell) -> System:
    output = await shell.read(SYSTEM, MAX_OUTPUT_BYTES, SYSTEM_SECONDS)
    return _understood(lambda: System.parse(output, timezone.now()))


def _understood(parse: Callable[[], T]) -> T:
    try:
        return parse()
    except (ValueError, LookupError) as error:
        raise Failed("BadAnswer", f"Its answer cannot be read: {str(error)[:200]}.") from None
