import os

import hypothesis
import pytest
from django.conf import settings

from console.core.http import shares
from console.embedded.servers import borrowed_servers
from tests.support.api_server import ApiServer
from tests.support.console import Console
from tests.support.world import World

from . import containment

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    containment.note(item.nodeid)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A test may not be skipped in CI. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_servers():
    with borrowed_servers(settings.MOORAGE):
        yield


@pytest.fixture(scope="session")
def django_db_modify_db_settings(private_servers):
    """Makes the test database wait for its server."""


@pytest.fixture(autouse=True)
def long_waits(monkeypatch):
    """So that whether overlapping requests get their turn does not depend on the machine's speed."""
    monkeypatch.setattr(shares, "TURN_SECONDS", 60)
    monkeypatch.setattr(shares, "WAIT_SECONDS", 120)
    monkeypatch.setattr(shares, "SHARED_SECONDS", 0)  # or requests that are meant to race would take turns


@pytest.fixture
def world(db):
    return World()


@pytest.fixture(scope="module")
def api_server(tmp_path_factory):
    """Not shared further, since which modules meet in one process differs from run to run."""
    with ApiServer(tmp_path_factory.mktemp("kubernetes")) as server:
        yield server


@pytest.fixture
def console():
    """A whole console in a new home, not yet started."""
    with Console() as fresh:
        yield fresh
