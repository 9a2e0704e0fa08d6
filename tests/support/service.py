"""A console that is installed on a host of its own, and that systemd runs, as the install guide says."""

import hashlib
import re
import ssl
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

import httpx2 as httpx

from console.core.programs import conda
from console.environment import SOURCE_ROOT, Environment

from .console import Console
from .waiting import eventually

#: The hosts' image has no Python. This one is also newer than the tests' own.
PYTHON = "3.13"
VENV = "/opt/moorage-console"
GUIDE = SOURCE_ROOT / "docs/guides/console/install.md"


def python():
    folder = Environment.read().cache / "programs" / f"python-{PYTHON}"
    return conda.install(folder, [f"python {PYTHON}.*", "pip"], dependencies=True)


def wheels():
    """The pinned dependencies, since the host can reach no index."""
    pinned = SOURCE_ROOT / "requirements.txt"
    folder = Environment.read().cache / f"wheels-{PYTHON}-{hashlib.sha256(pinned.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            command = [python() / "bin/python", "-m", "pip", "wheel", "--quiet", "-r", pinned, "-w", f"{scratch}/all"]
            subprocess.run(command, check=True, stdout=sys.stderr)
            Path(scratch, "all").rename(folder)
    return folder


def install_wheel(host, wheel):
    """Installs Moorage and its dependencies in `VENV` on a test host."""
    host.copy(python(), wheels())
    host.copy(wheel.name, relative_to=wheel.parent, into="/root")
    host.run(f"""
        {python()}/bin/python3 -m venv {VENV}
        {VENV}/bin/pip install --quiet --no-index --find-links={wheels()} /root/{wheel.name}
    """)


def from_guide(first_words):
    """Returns the guide's shell block that starts with these words."""
    [block] = (each for each in re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.S) if each.startswith(first_words))
    return block


class Service(Console):
    """It has a Console's ways to use the API."""

    api_timeout = 60

    def __init__(self, host):
        super().__init__()
        self.machine, self.url = host, f"https://{host.address}:8443"

    def command(self, arguments):
        return self.machine.run(f"{from_guide('moorage()')}\nmoorage {arguments}")

    def wait(self):
        def is_ready():
            assert "Failed with result 'exit-code'" not in self.output, self.output
            try:
                return httpx.get(f"http://{self.machine.address}:8000/readyz", trust_env=False, timeout=20).is_success
            except httpx.TransportError:
                return False

        eventually(is_ready, 180, lambda: self.output)

    @property
    def output(self):
        return self.machine.attempt("journalctl --no-pager --output=cat --unit='moorage*'").stdout

    @cached_property
    def trust(self):
        return ssl.create_default_context(
            cadata=httpx.get(f"http://{self.machine.address}:8000/ca.crt", trust_env=False).text
        )

    def token(self, user):
        return self.command(f"token {user}").strip()
