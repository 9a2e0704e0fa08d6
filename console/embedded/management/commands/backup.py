import tempfile
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser
from django.template.defaultfilters import filesizeformat
from django.utils import timezone

from console import VERSION
from console.core.models import DEFAULT_TENANT, AuditEntry, Tenant
from console.core.values import secrets
from console.embedded.backup import archive, tables
from console.embedded.preparation import check_database
from console.environment import StartupError, private_folder


class Command(BaseCommand):
    help = (
        "Write the console's database, keys, etcd snapshots on disk and private registry to one file. "
        "This works whether or not the console is running."
    )
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="the .tar.gz file to write")
        parser.add_argument(
            "--without-keys", action="store_true", help="leave out the encryption keys, which a restore then needs"
        )

    def handle(self, *args: Any, **options: Any) -> str:
        path, has_keys = options["file"], not options["without_keys"]
        schema = check_database()
        if not schema.applied:
            raise StartupError(f"The console in {settings.MOORAGE.home} has never been started, so it holds nothing.")
        try:
            _write(path, has_keys)
        except OSError as error:
            raise StartupError(f"Cannot write {path}: {error.strerror}.") from None
        message = f"Backed up the console, {'with' if has_keys else 'without'} its keys"
        if schema.is_current:
            AuditEntry.record(Tenant.objects.get(name=DEFAULT_TENANT), "ConsoleBackedUp", message)
        advice = "Whoever reads it controls every cluster." if has_keys else "It is of no use without them."
        return f"{message}, to {path} ({filesizeformat(path.stat().st_size)}). {advice}"


def _write(path: Path, has_keys: bool) -> None:
    home = private_folder(settings.MOORAGE.home)
    with tempfile.TemporaryDirectory(dir=home, prefix="backing-up-") as name:
        staged, started = Path(name), timezone.now()
        migrations = tables.dump(staged / archive.DATABASE)
        if has_keys:
            (staged / archive.KEYS).touch(0o600)
            (staged / archive.KEYS).write_text(",".join(settings.ENCRYPTION_KEYS))
        manifest = archive.Manifest(archive.FORMAT, VERSION, started, migrations, secrets.encrypt(settings.SECRET_KEY))
        archive.write(path, manifest, staged, home)
