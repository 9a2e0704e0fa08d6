"""Writes a backup of the console to a file."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from django.conf import settings
from django.contrib.sessions.models import Session
from django.utils import timezone

from console import VERSION
from console.core.values import secrets
from console.environment import private_folder

from . import archive, tables


def write(path: Path, *, has_keys: bool, folders: Sequence[str] = archive.FOLDERS) -> None:
    home = private_folder(settings.MOORAGE.home)
    with tempfile.TemporaryDirectory(dir=home, prefix="backing-up-") as name:
        staged, started = Path(name), timezone.now()
        migrations = tables.dump(staged / archive.DATABASE)
        if has_keys:
            (staged / archive.KEYS).touch(0o600)
            (staged / archive.KEYS).write_text(",".join(settings.ENCRYPTION_KEYS))
        else:  # a session's key is all that its cookie holds
            (staged / archive.DATABASE / Session._meta.db_table).write_text("")
        manifest = archive.Manifest(archive.FORMAT, VERSION, started, migrations, secrets.encrypt(settings.SECRET_KEY))
        archive.write(path, manifest, staged, home, folders)
