"""The console's scheduled backup of itself: takes one, stores it, verifies it, and deletes old ones."""

import asyncio
import shutil
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from subprocess import DEVNULL

from channels.db import database_sync_to_async
from django.conf import settings
from django.core.files import File
from django.db import DatabaseError
from django.utils import timezone
from filelock import FileLock

from console.core import storage
from console.core.models import ConsoleBackup
from console.core.outcomes import Outcome
from console.core.programs import processes
from console.environment import SOURCE_ROOT, StartupError, private_folder

from . import archive, tables, taking

#: The folder in the home, and the prefix in a bucket.
FOLDER = "console-backups"
#: How long after a start, and after a failure, the next backup waits.
DELAY = timedelta(minutes=10)
MAX_SECONDS = 4 * 3600
INTERRUPTED = "It was interrupted."
_started = time.monotonic()


def due_at() -> datetime | None:
    """Return when the next backup should have been verified by. The distant past stands for "never had one"."""
    interval, last = settings.MOORAGE.backup_interval, ConsoleBackup.objects.verified().first()
    if not interval:
        return None
    return last.created_at + interval if last else datetime.min.replace(tzinfo=UTC)


def is_due() -> bool:
    now, due, latest = timezone.now(), due_at(), ConsoleBackup.objects.first()
    if not due or due > now:
        return False
    delay = min(DELAY, settings.MOORAGE.backup_interval)
    return time.monotonic() - _started > delay.total_seconds() and not (latest and now - latest.created_at < delay)


async def take_if_due() -> None:
    """A periodic task. The backup has a process of its own, which keeps its work off the watcher's loop."""
    if await database_sync_to_async(is_due, thread_sensitive=False)():
        command = (sys.executable, "-c", "from console.cli import main; main()", "backup", "--scheduled")
        process = await asyncio.create_subprocess_exec(*command, cwd=SOURCE_ROOT, stdin=DEVNULL, stdout=DEVNULL)
        await processes.finish(process, MAX_SECONDS)


def take() -> ConsoleBackup:
    """A failure is stored in the result."""
    scratch = private_folder(settings.MOORAGE.home / "scratch") / FOLDER
    with FileLock(f"{scratch}.lock"):
        ConsoleBackup.objects.filter(verified_at=None, failure="").update(failure=INTERRUPTED)
        name = f"console-{timezone.now():%Y%m%d-%H%M%S-%f}"[:-3] + ".tar.gz"
        backup = ConsoleBackup.objects.create(name=name, location=storage.current_location())
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            _store(backup, private_folder(scratch) / "written")
            backup.row_count = _verify(backup, scratch / "read")
            backup.verified_at = timezone.now()
        except (Outcome, StartupError, OSError, DatabaseError) as error:
            backup.failure = str(error).partition("\n")[0][:1000]
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        backup.save()
        _delete_old(backup)
    return backup


def place_of(backup: ConsoleBackup) -> str:
    return f"{storage.describe(backup.location, settings.MOORAGE.home)}/{_file_name(backup)}"


def _store(backup: ConsoleBackup, path: Path) -> None:
    # On the same disk, a copy of the snapshots and the registry would protect nothing, and soon fill it.
    taking.write(path, has_keys=False, folders=() if backup.location == storage.DISK else archive.FOLDERS)
    backup.size = path.stat().st_size
    with storage.opened(backup.location, settings.MOORAGE.home) as place, path.open("rb") as file:
        place.save(_file_name(backup), File(file))
    path.unlink()


def _verify(backup: ConsoleBackup, path: Path) -> int:
    with (
        storage.opened(backup.location, settings.MOORAGE.home) as place,
        place.open(_file_name(backup)) as stored,
        path.open("wb") as file,
    ):
        shutil.copyfileobj(stored, file)
    with archive.opened(path, path.parent, name=place_of(backup)) as (manifest, folder):
        return tables.try_loading(folder / archive.DATABASE, manifest.migrations)


def _delete_old(latest: ConsoleBackup) -> None:
    """A file that cannot be deleted keeps its row, and is tried again after the next backup."""
    kept = ConsoleBackup.objects.verified()[: settings.MOORAGE.backups_kept].values_list("pk", flat=True)
    for backup in ConsoleBackup.objects.exclude(pk__in=[latest.pk, *kept]):
        with suppress(Outcome), storage.opened(backup.location, settings.MOORAGE.home) as place:
            place.delete(_file_name(backup))
            backup.delete()


def _file_name(backup: ConsoleBackup) -> str:
    return f"{FOLDER}/{backup.name}"
