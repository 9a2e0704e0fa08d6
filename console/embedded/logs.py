"""Keeps the private servers' logs from filling the disk."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

NAMES = ("postgres.log", "valkey.log", "registry.log")
MAX_BYTES = 10 << 20


def rotate(home: Path) -> None:
    """Each is copied and emptied, since its server holds it open to append."""
    for log in (home / name for name in NAMES):
        with suppress(OSError):
            if log.stat().st_size > MAX_BYTES:
                shutil.copyfile(log, f"{log}.1")
                os.truncate(log, 0)
