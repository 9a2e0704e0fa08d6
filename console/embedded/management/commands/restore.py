import shutil
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandParser
from django.db import connection

from console.core.db.schema import Schema
from console.core.models import DEFAULT_TENANT, AuditEntry, Tenant, User
from console.core.ops import keyring
from console.core.values import secrets
from console.core.values.conditions import format_time
from console.embedded.backup import archive, tables
from console.environment import ENCRYPTION_KEYS, SIGNING_KEY, StartupError, command_name, private_folder


class Command(BaseCommand):
    help = "Restore a backup of this release or an earlier one into an empty home and database. Then run `up`."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="a file that `backup` wrote")

    def handle(self, *args: Any, **options: Any) -> str:
        home, schema = private_folder(settings.MOORAGE.home), Schema()
        if User._meta.db_table in connection.introspection.table_names() and User.objects.exists():
            raise StartupError(f"There is a console in {_database_location()} already. Restore into an empty one.")
        try:
            with archive.opened(options["file"], home) as (manifest, folder):
                schema.refuse_newer("backup", manifest.migrations)
                if set(schema.applied) - set(manifest.migrations):
                    raise StartupError(
                        f"The tables in {_database_location()} are newer than the backup. Use an empty one."
                    )
                _restore_keys(folder / archive.KEYS, manifest)
                tables.create(manifest.migrations)
                for name in archive.FOLDERS:
                    if (folder / name).exists():
                        shutil.copytree(folder / name, home / name, copy_function=shutil.move, dirs_exist_ok=True)
                        (home / name).chmod(0o700)
                # This comes last, so that an interrupted restore can simply be run again.
                tables.load(folder / archive.DATABASE, manifest.migrations)
        except OSError as error:
            raise StartupError(f"Cannot restore {options['file']}: {error.strerror or error}.") from None
        call_command("migrate", verbosity=0, skip_checks=True)
        message = f"Restored the console as of {format_time(manifest.created_at)}"
        AuditEntry.record(Tenant.objects.get(name=DEFAULT_TENANT), "ConsoleRestored", message)
        return f"{message}. Make sure that the old one is stopped for good, and then run `{command_name()} up`."


def _database_location() -> str:
    return "the database of DATABASE_URL" if settings.MOORAGE.external_database else str(settings.MOORAGE.home)


def _restore_keys(file: Path, manifest: archive.Manifest) -> None:
    if file.exists():
        settings.MOORAGE.replace_key(ENCRYPTION_KEYS.file_name, file.read_text())
    secrets.reload_keys()
    try:
        settings.SECRET_KEY = secrets.decrypt(manifest.signing_key)
    except ImproperlyConfigured:
        raise keyring.missing_key("backup") from None
    settings.MOORAGE.replace_key(SIGNING_KEY.file_name, settings.SECRET_KEY)
    if settings.MOORAGE.key(SIGNING_KEY) != settings.SECRET_KEY:
        place = settings.MOORAGE.key_folder / SIGNING_KEY.file_name
        raise StartupError(f"{SIGNING_KEY.variable} is not the backup's. Unset it, or give it what is now in {place}.")
