from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser
from django.template.defaultfilters import filesizeformat

from console.core.models import DEFAULT_TENANT, AuditEntry, Tenant
from console.embedded.backup import scheduled, taking
from console.embedded.preparation import check_database, require_prepared
from console.environment import StartupError


class Command(BaseCommand):
    help = (
        "Write the console's database, keys, etcd snapshots on disk and private registry to one file. "
        "This works whether or not the console is running."
    )
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        target = parser.add_mutually_exclusive_group(required=True)
        target.add_argument("file", type=Path, nargs="?", help="the .tar.gz file to write")
        target.add_argument("--scheduled", action="store_true", help="take the scheduled backup now, and verify it")
        parser.add_argument(
            "--without-keys", action="store_true", help="leave out the encryption keys, which a restore then needs"
        )

    def handle(self, *args: Any, **options: Any) -> str:
        return _take_scheduled() if options["scheduled"] else _take(options["file"], not options["without_keys"])


def _take(path: Path, has_keys: bool) -> str:
    schema = check_database()
    if not schema.applied:
        raise StartupError(f"The console in {settings.MOORAGE.home} has never been started, so it holds nothing.")
    try:
        taking.write(path, has_keys=has_keys)
    except OSError as error:
        raise StartupError(f"Cannot write {path}: {error.strerror}.") from None
    message = f"Backed up the console, {'with' if has_keys else 'without'} its keys"
    if schema.is_current:
        AuditEntry.record(Tenant.objects.get(name=DEFAULT_TENANT), "ConsoleBackedUp", message)
    advice = "Whoever reads it controls every cluster." if has_keys else "It is of no use without them."
    return f"{message}, to {path} ({filesizeformat(path.stat().st_size)}). {advice}"


def _take_scheduled() -> str:
    require_prepared()
    backup = scheduled.take()
    if backup.failure:
        raise StartupError(f"The scheduled backup failed. {backup.failure}")
    message = f"Backed up the console, without its keys, to {scheduled.place_of(backup)}"
    AuditEntry.record(Tenant.objects.get(name=DEFAULT_TENANT), "ConsoleBackedUp", message)
    return f"{message} ({filesizeformat(backup.size)}). Its {backup.row_count:,} rows were read back."
