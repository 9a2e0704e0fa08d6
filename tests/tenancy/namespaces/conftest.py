import pytest

from tests.support.api_server import ApiServer
from tests.support.console import Console
from tests.support.site import Site


@pytest.fixture(scope="package")
def shared(tmp_path_factory):
    """One console and one API server for this folder, so each test needs project names of its own."""
    with ApiServer(tmp_path_factory.mktemp("kubernetes")) as server, Console() as console:
        yield Site(console.start(), server)
        assert "Traceback" not in console.output


@pytest.fixture(scope="module")
def site(shared):
    """The shared site, with a controller manager running."""
    with shared.server.controllers():
        yield shared
