"""A migrated PostgreSQL data folder. Copying it takes a fraction of the ten seconds that initdb and migrating take."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import psycopg
from filelock import FileLock

from console.embedded.postgres import MAJOR, Postgres
from console.embedded.servers import ensure_servers
from console.environment import SOURCE_ROOT, Environment, private_folder

#: A second copy of the console's database, which pytest-django's is cloned from. Nothing connects to it.
DATABASE = "migrated"
MAX_UNUSED_SECONDS = 24 * 3600


def prepare():
    """Returns the folder. It is cached, and built again when a migration or a pinned package changes."""
    cache = Environment.read().cache / "test-databases"
    cache.mkdir(parents=True, exist_ok=True)
    template = cache / _digest()
    with FileLock(cache / "lock"):
        if not template.exists():
            _build(template)
        template.touch()
        for other in cache.glob("*/"):
            if time.time() - other.stat().st_mtime > MAX_UNUSED_SECONDS:
                shutil.rmtree(other)
    return template


def copy(template, home):
    _copy(template, private_folder(home) / "postgres")


def _digest():
    digest = hashlib.sha256((SOURCE_ROOT / "requirements.txt").read_bytes() + Path(__file__).read_bytes())
    for app in ("console", "clusters", "nodes", "tenancy"):
        for file in sorted((SOURCE_ROOT / app).glob("**/migrations/*.py")):
            digest.update(file.name.encode() + file.read_bytes())
    return f"{MAJOR}-{digest.hexdigest()[:12]}"


def _build(template):
    with tempfile.TemporaryDirectory(prefix="moorage-template-") as home:
        environment = replace(Environment.read(), home=Path(home))
        variables = os.environ | {"MOORAGE_HOME": home, "DJANGO_SETTINGS_MODULE": "console.settings"}
        with ensure_servers(environment):
            migrate = [sys.executable, SOURCE_ROOT / "manage.py", "migrate", "--verbosity=0"]
            subprocess.run(migrate, env=variables, check=True)
            with psycopg.connect(environment.database_url, dbname="postgres", autocommit=True) as server:
                server.execute(f"CREATE DATABASE {DATABASE} TEMPLATE moorage")
                server.execute("ALTER SYSTEM SET fsync = off")  # tests kill processes, and never the machine
        partial = template.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        _copy(Postgres(environment).folder, partial)
        partial.rename(template)


def _copy(source, target):
    """`shutil` would lose the owner, which for root is PostgreSQL's own account."""
    subprocess.run(["cp", "--archive", source, target], check=True)
