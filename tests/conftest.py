import copy
import gc
import os
from dataclasses import replace

import hypothesis
import pytest
from django.conf import settings
from django.core.cache import cache
from django.db import transaction
from django.test import TransactionTestCase

from console.core import disk
from console.core.http import shares
from console.embedded.servers import ensure_servers
from nodes.drivers.local import privilege
from tests.support import database_template, rows
from tests.support.api_server import ApiServer
from tests.support.console import Console, require_local_hosts
from tests.support.world import World

from . import containment, streams

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")
ApiServer.variables = {"GOGC": "400"}  # trades memory for processor time, which the tests are short of

#: For each group of `ordered` tests, the one that failed.
_failed_steps = {}


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        streams.sort_slowest_first(items)


def pytest_collection_finish():
    """All that is loaded by now lives to the end, so the garbage collector need not scan it again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    if config.getvalue("dist") == "loadscope":
        return streams.Scheduler(config, log)
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    containment.log(item.nodeid)
    if item.get_closest_marker("hosts"):
        require_local_hosts()
    if item.get_closest_marker("ordered") and (failed := _failed_steps.get(streams.group_of(item.nodeid))):
        pytest.skip(f"It builds on {failed}, which failed.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Keeps a test from booting a local host by accident, which nothing would remove."""
    item.refused_hosts = []
    hostctl = privilege.hostctl

    async def guarded(environment, action, **arguments):
        if action == "create":
            item.refused_hosts.append(arguments["hostname"])
            raise RuntimeError("Only a test that is marked `hosts` may boot a local host.")
        return await hostctl(environment, action, **arguments)

    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("hosts"):
            patch.setattr(privilege, "hostctl", guarded)
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if item.refused_hosts and report.passed:  # a reconciler catches the error, and only logs it
        report.outcome = "failed"
        report.longrepr = f"It tried to boot the local hosts {item.refused_hosts}, and is not marked `hosts`."
        item.refused_hosts.clear()
    if report.failed and item.get_closest_marker("ordered"):
        _failed_steps.setdefault(streams.group_of(item.nodeid), item.name)
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A test may not be skipped in CI. {report.longrepr[2]}"
    if report.failed:  # pytest prints it only at the end, which may be hours away
        containment.log(f"FAILED {item.nodeid}\n{report.longreprtext}")
    return report


@pytest.fixture(scope="session", autouse=True)
def private_servers():
    Console.database_template = database_template.prepare()
    database_template.copy(Console.database_template, settings.MOORAGE.home)
    with ensure_servers(settings.MOORAGE):
        yield


@pytest.fixture(scope="session")
def django_db_modify_db_settings(private_servers):
    settings.DATABASES["default"].setdefault("TEST", {})["TEMPLATE"] = database_template.DATABASE


@pytest.fixture(autouse=True)
def long_waits(monkeypatch):
    """So that whether overlapping requests get their turn does not depend on the machine's speed."""
    monkeypatch.setattr(shares, "SLOT_WAIT_SECONDS", 60)
    monkeypatch.setattr(shares, "WAIT_SECONDS", 120)
    monkeypatch.setattr(shares, "SHARED_SECONDS", 0)  # or requests that are meant to race would take turns


@pytest.fixture(autouse=True)
def roomy_disk(monkeypatch):
    """So that what needs attention does not depend on how full the machine's disk is."""
    monkeypatch.setattr(disk, "space", lambda: disk.Space(50 * 2**30, 100 * 2**30, 10**6, 10**6))


@pytest.fixture(scope="session", autouse=True)
def quick_flush():
    """Django's own flush, after each test that commits, truncates every table and creates the permissions again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", lambda case: rows.delete_all())
        yield


@pytest.fixture(scope="session")
def saved_world(django_db_setup, django_db_blocker):
    """A function that restores the rows of one World, and returns a copy of it."""
    with django_db_blocker.unblock(), transaction.atomic():
        original, saved_rows = World(), rows.save()
        transaction.set_rollback(True)

    def restore():
        rows.restore(saved_rows)
        cache.clear()
        return copy.deepcopy(original)

    return restore


@pytest.fixture
def world(saved_world, db):
    """Two tenants and four signed-in users. They are created once, and each test gets a copy."""
    return saved_world()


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


@pytest.fixture
def default_source(settings):
    """Call it with MOORAGE_RELEASES's value. Until then that is unset, as it is for a new user."""

    def use(source):
        settings.MOORAGE = replace(settings.MOORAGE, releases=str(source))

    use("")
    return use
