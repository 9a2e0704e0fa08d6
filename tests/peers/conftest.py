import os
import subprocess
from pathlib import Path

import pytest

from tests import containment


class Peers:
    """The folder with other projects' programs, and the processes that a test has started from it."""

    def __init__(self, folder, scratch):
        self.folder, self.scratch, self.processes = folder, scratch, {}

    def path(self, name):
        if not (self.folder / name).exists():
            pytest.skip(f"TEST_PEERS has no {name}.")
        return self.folder / name

    def start(self, name, *arguments, **variables):
        """The program gets only these variables, and so finds none of this machine's credentials."""
        variables = {"PATH": os.defpath, "HOME": str(self.scratch), **variables}
        with self._log_file(name).open("a") as log:
            self.processes[name] = subprocess.Popen(
                [self.path(name), *arguments], cwd=self.scratch, env=variables, stdout=log, stderr=log
            )
        return self.processes[name]

    def stop(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def log(self, name):
        return self._log_file(name).read_text()

    def _log_file(self, name):
        return self.scratch / f"{Path(name).name}.log"


@pytest.fixture(scope="module")
def peers(tmp_path_factory):
    if not os.environ.get("TEST_PEERS"):
        pytest.skip("Set TEST_PEERS to a folder with the peers' programs.")
    if not os.environ.get(containment.ISOLATED):
        pytest.skip("Some peers listen on every address, so they run only in the network namespace that root gets.")
    running = Peers(Path(os.environ["TEST_PEERS"]).resolve(), tmp_path_factory.mktemp("peers"))
    yield running
    for name in list(running.processes):
        running.stop(name)
