from contextlib import contextmanager

import pytest

from tests.support.api_server import ApiServer
from tests.support.console import Console
from tests.support.site import Site


@contextmanager
def running_site(folder, *disabled_controllers):
    with ApiServer(folder) as server, server.controllers(*disabled_controllers), Console() as console:
        yield Site(console.start(), server)
        assert "Traceback" not in console.output


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """One console and one cluster for this folder, so each test needs project names of its own."""
    with running_site(tmp_path_factory.mktemp("kubernetes")) as shared:
        yield shared
