"""A whole console on a real API server, with real controllers and no kubelet."""

import pytest

from tests.support import gadgets
from tests.support.site import with_two_teams


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    with with_two_teams(tmp_path_factory.mktemp("kubernetes")) as running:
        running.console.create("users/", "ada", administrator=True)
        running.console.create("users/", "aud")
        running.console.create("platforms/", "main", administrators=["ada"], auditors=["aud"])
        gadgets.install(running.admin)
        yield running


@pytest.fixture(scope="package")
def people(site):
    return {name: site.pages(name) for name in ("ada", "aud", "mel", "vic")}


@pytest.fixture
def mel(people):
    return people["mel"]


@pytest.fixture
def shop(site):
    """kubectl in that namespace."""
    return lambda *arguments, **options: site.admin("-n", "shop", *arguments, **options)
