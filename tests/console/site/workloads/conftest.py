import pytest

from tests.support.api_server import ApiServer
from tests.support.console import Console
from tests.support.site import Site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """mel is a member of the namespace `shop`, and vic its viewer. Neither has any right in `vault`."""
    with (
        ApiServer(tmp_path_factory.mktemp("kubernetes")) as server,
        server.controllers("node-lifecycle-controller"),
        Console() as console,
    ):
        site = Site(console.start(), server)
        site.namespace("shop")
        site.project("bank", members=[], viewers=[])
        console.create("projects/bank/namespaces/", "vault", hard={"cpu": 1})
        console.until_phase("projects/bank/namespaces/vault/", "Available")
        yield site
        assert "Traceback" not in console.output
