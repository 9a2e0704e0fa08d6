"""A large write does not block its tenant's other requests. The requests overlap, each on its own connection."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest
from django.db import connection

from console.core.db import locks
from console.core.http import shares
from console.core.models import User
from console.core.reconcile import loop
from console.core.resource import queue, writes
from console.site.apply.writer import Writer
from nodes.models import NodeDriver
from tenancy.models import Project
from tests.support.waiting import eventually
from tests.support.world import PASSWORD, errors

pytestmark = [pytest.mark.slow, pytest.mark.django_db(transaction=True)]


@pytest.fixture
def in_thread():
    """Starts a call on another thread, with its own database connection."""

    def call(work, *arguments, **options):
        try:
            return work(*arguments, **options)
        finally:
            connection.close()

    with ThreadPoolExecutor(16) as pool:
        yield partial(pool.submit, call)


@pytest.fixture
def large_apply(world, in_thread, monkeypatch):
    """The member's apply writes its first sub-project, and is then busy until it gives way or the block ends."""
    world.admin.create("projects/", "shop", members=["mel"])
    world.admin.create("projects/", "other")
    monkeypatch.setattr(locks, "PREEMPT_AFTER_SECONDS", 0.1)
    started, finished, write = threading.Event(), threading.Event(), Writer.write

    def slowly(writer, document):
        applied = write(writer, document)
        started.set()
        while not finished.wait(0.05):
            writer._transaction.check()
        return applied

    monkeypatch.setattr(Writer, "write", slowly)
    spec = {"parentProjectName": "shop", "displayName": "Applied"}
    project = {"apiVersion": "moorage.io/v1", "kind": "Project", "spec": spec}
    file = json.dumps([{**project, "metadata": {"name": name}} for name in ("a", "b")])

    @contextmanager
    def running(query=""):
        answer = in_thread(world.member.api, "POST", f"apply/?{query}", file)
        try:
            assert started.wait(60)
            yield answer
        finally:
            finished.set()

    return running


def applied():
    return sorted(Project.objects.filter(parent_project__name="shop").values_list("name", flat=True))


def test_writes_go_on_beside_a_large_dry_run(world, large_apply):
    with large_apply("dryRun=true") as answer:
        assert world.admin.patch("projects/other/", displayName="Other").status_code == 200
        assert world.admin.patch("users/ada/", displayName="Ada").status_code == 200
        assert not answer.done()
    assert (answer.result().status_code, applied()) == (200, [])


def test_a_dry_run_gives_way_to_a_write_that_needs_one_of_its_rows(world, large_apply):
    world.admin.create("projects/", "a", parentProjectName="shop")
    with large_apply("dryRun=true") as answer:
        assert world.admin.patch("projects/a/", viewers=["ada"]).status_code == 200
        assert (answer.result(60).status_code, answer.result().json()["detail"]) == (503, locks.PREEMPTED)


def test_a_small_write_beside_a_large_apply_is_answered_with_the_cause(world, large_apply, monkeypatch):
    monkeypatch.setattr(shares, "SLOT_WAIT_SECONDS", 0.2)
    monkeypatch.setattr(shares, "WAIT_SECONDS", 0.7)
    with large_apply() as answer:
        refused = world.admin.try_create("locations/", "north")
        assert (refused.status_code, refused.json()["detail"], refused["Retry-After"]) == (503, locks.BUSY, "5")
        page = world.admin.pages.post("/locations/_new/", {"name": "north", "tenant": "default"})
        assert page.status_code == 503 and "such as a large apply" in page.text
        assert world.stranger.try_create("locations/", "north").status_code == 201
    assert (answer.result().status_code, applied()) == (200, ["a", "b"])


@pytest.mark.parametrize(
    "take_away",
    [
        lambda world: world.admin.patch("users/mel/", enabled=False),
        lambda world: world.admin.api("DELETE", f"tokens/{world.member.token.name}/"),
        lambda world: world.admin.patch("projects/shop/", members=[]),
    ],
    ids=["disabling", "revoking", "taking off a project"],
)
def test_taking_access_away_goes_through_a_large_apply_and_rolls_it_back(world, large_apply, take_away):
    with large_apply() as answer:
        assert take_away(world).status_code in (200, 204)
        assert (answer.result().status_code, applied()) == (503, [])


def test_an_apply_that_waited_while_its_user_was_disabled_saves_nothing(world, in_thread):
    world.admin.create("projects/", "shop", members=["mel"])
    project = {"apiVersion": "moorage.io/v1", "kind": "Project", "metadata": {"name": "a"}}
    with writes.tenant_lock(world.tenant), connection.cursor() as cursor:
        answer = in_thread(world.member.api, "POST", "apply/", {**project, "spec": {"parentProjectName": "shop"}})
        eventually(lambda: cursor.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        writes.edit(None, world.member.user, lambda user: setattr(user, "is_active", False))
    assert (answer.result().status_code, applied()) == (503, [])


def test_a_reconciler_that_meets_a_large_apply_waits_without_an_error(world, large_apply, monkeypatch):
    row = NodeDriver.objects.get(name="local")
    queue.wake(row)
    monkeypatch.setitem(loop._reconcilers, NodeDriver, lambda *_: writes.save(None, world.admin.user))
    with large_apply(), connection.cursor() as cursor:
        cursor.execute("SET lock_timeout = '100ms'")
        loop.reconcile(NodeDriver, row.pk)
        cursor.execute("RESET lock_timeout")
    row.refresh_from_db()
    assert (row.outcome.status, row.outcome.reason, bool(row.due_at)) == (None, "Busy", True)


def test_two_tenants_that_take_one_global_name_at_once_get_one_user_and_one_refusal(world, in_thread):
    with writes.tenant_lock(world.tenant):
        first = User(name="twin", tenant=world.tenant)
        first.new_password = PASSWORD
        writes.save(None, first)
        second = in_thread(world.stranger.try_create, "users/", "twin", password=PASSWORD)
        with connection.cursor() as cursor:
            eventually(lambda: cursor.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
    assert errors(second.result()) == {"metadata.name": "A user named 'twin' already exists."}
