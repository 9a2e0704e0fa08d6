import pytest

from tests.support.site import with_two_teams


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with with_two_teams(tmp_path_factory.mktemp("kubernetes")) as running:
        yield running
