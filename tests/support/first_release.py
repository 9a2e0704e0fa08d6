"""A console whose data release 0.1.0 made."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager

import pytest

from console.environment import SOURCE_ROOT

from .console import Console

RELEASE_COMMIT = "01fb8de"


def unpack(folder):
    """Returns whether this copy of the source has the history that holds the release."""
    archive = subprocess.run(["git", "archive", RELEASE_COMMIT], cwd=SOURCE_ROOT, capture_output=True)
    if archive.returncode == 0:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return archive.returncode == 0


def fetch():
    """Has the release fetch its own binaries and build its own host image, since a test has no route out."""
    with tempfile.TemporaryDirectory() as source:
        if unpack(source):
            script = "from tests import provisions; provisions.fetch(lab=True)"
            subprocess.run([sys.executable, "-c", script], cwd=source, check=True)


@contextmanager
def built_by_first_release(source, populate, **variables):
    """Calls `populate` with a console of that release, unpacked in `source`, and then starts this code instead."""
    if not unpack(source):
        pytest.skip("This copy of the source lacks the history that holds release 0.1.0.")
    with Console(**variables) as console:
        entry, environment = console.entry, console.environment
        console.entry, console.environment = (
            [sys.executable, source / "manage.py"],
            environment | {"PYTHONPATH": source},
        )
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(source)
            populate(console.start())
        console.stop()
        console.entry, console.environment = entry, environment
        yield console.start()
        assert "Traceback" not in console.output
