"""Nobody holds up the rest. The requests really overlap, each on a connection of its own."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.db import connection
from django.test import Client

from console.asgi import application
from console.core.db import locks
from console.core.http import shares
from console.core.live import consumer
from console.core.models import User
from console.core.reconcile import loop
from console.core.resource import queue, writes
from console.core.values.problems import TooMany
from console.site.apply.write.document import Writer
from nodes.models import NodeDriver
from tenancy.models import Project
from tests.support.waiting import eventually
from tests.support.world import PASSWORD, errors

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def apart():
    """Starts a call on another thread and connection."""

    def call(work, *arguments, **options):
        try:
            return work(*arguments, **options)
        finally:
            connection.close()

    with ThreadPoolExecutor(16) as pool:
        yield partial(pool.submit, call)


@pytest.fixture
def large_apply(world, apart, monkeypatch):
    """The member's apply writes its first sub-project, and is then busy until it gives way or the block ends."""
    world.admin.create("projects/", "shop", members=["mel"])
    world.admin.create("projects/", "other")
    monkeypatch.setattr(locks, "GIVE_WAY_AFTER_SECONDS", 0.1)
    started, finished, write = threading.Event(), threading.Event(), Writer.write

    def slowly(writer, document):
        applied = write(writer, document)
        started.set()
        while not finished.wait(0.05):
            writer._transaction.check()
        return applied

    monkeypatch.setattr(Writer, "write", slowly)
    project = {"apiVersion": "moorage.io/v1", "kind": "Project", "spec": {"parentProjectName": "shop"}}
    file = json.dumps([{**project, "metadata": {"name": name}} for name in ("a", "b")])

    @contextmanager
    def under_way(query=""):
        answer = apart(world.member.api, "POST", f"apply/?{query}", file)
        try:
            assert started.wait(60)
            yield answer
        finally:
            finished.set()

    return under_way


def applied():
    return sorted(Project.objects.filter(parent_project__name="shop").values_list("name", flat=True))


def test_writes_go_on_beside_a_large_dry_run(world, large_apply):
    with large_apply("dryRun=true") as answer:
        assert world.admin.patch("projects/other/", displayName="Other").status_code == 200
        assert world.admin.patch("users/ada/", displayName="Ada").status_code == 200
        assert not answer.done()
    assert (answer.result().status_code, applied()) == (200, [])


def test_a_dry_run_gives_way_to_a_write_that_needs_one_of_its_rows(world, large_apply):
    with large_apply("dryRun=true") as answer:
        assert world.admin.patch("projects/shop/", members=[]).status_code == 200
        assert (answer.result().status_code, answer.result().json()["detail"]) == (503, locks.GAVE_WAY)


def test_a_small_write_beside_a_large_apply_is_answered_with_the_cause(world, large_apply, monkeypatch):
    monkeypatch.setattr(shares, "TURN_SECONDS", 0.2)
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
def test_taking_access_away_goes_through_a_large_apply_which_keeps_nothing(world, large_apply, take_away):
    with large_apply() as answer:
        assert take_away(world).status_code in (200, 204)
        assert (answer.result().status_code, applied()) == (503, [])


def test_an_apply_that_waited_while_its_user_was_disabled_saves_nothing(world, apart):
    world.admin.create("projects/", "shop", members=["mel"])
    project = {"apiVersion": "moorage.io/v1", "kind": "Project", "metadata": {"name": "a"}}
    with writes.exclusively(world.tenant), connection.cursor() as cursor:
        answer = apart(world.member.api, "POST", "apply/", {**project, "spec": {"parentProjectName": "shop"}})
        eventually(lambda: cursor.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        writes.edit(None, world.member.user, lambda user: setattr(user, "is_active", False))
    assert (answer.result().status_code, applied()) == (503, [])


def test_a_reconciler_that_meets_a_large_apply_waits_and_is_no_fault(world, large_apply, monkeypatch):
    row = NodeDriver.objects.get(name="local")
    queue.wake(row)
    monkeypatch.setitem(loop._reconcilers, NodeDriver, lambda *_: writes.save(None, world.admin.user))
    with large_apply(), connection.cursor() as cursor:
        cursor.execute("SET lock_timeout = '100ms'")
        loop.reconcile(NodeDriver, row.pk)
        cursor.execute("RESET lock_timeout")
    row.refresh_from_db()
    assert (row.outcome.status, row.outcome.reason, bool(row.due_at)) == (None, "Busy", True)


def test_two_tenants_that_take_one_global_name_at_once_get_one_user_and_one_refusal(world, apart):
    with writes.exclusively(world.tenant):
        first = User(name="twin", tenant=world.tenant)
        first.new_password = PASSWORD
        writes.save(None, first)
        second = apart(world.stranger.try_create, "users/", "twin", password=PASSWORD)
        with connection.cursor() as cursor:
            eventually(lambda: cursor.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
    assert errors(second.result()) == {"metadata.name": "A user named 'twin' already exists."}


@contextmanager
def busy(person, count=shares.MAX_PER_USER, channel="api"):
    with ExitStack() as turns:
        for _ in range(count):
            turns.enter_context(shares.shares.turn((person.user.pk, channel), person.user.tenant_id, 100))
        yield


def test_past_their_share_a_user_gets_429_and_nobody_else_does(world, monkeypatch):
    monkeypatch.setattr(shares, "TURN_SECONDS", 0.1)
    with busy(world.member):
        refused = world.member.api("GET", "projects/")
        assert (refused.status_code, refused.json()["detail"], refused["Retry-After"]) == (429, shares.TOO_MANY, "5")
        assert world.member.pages.get("/tokens/").status_code == 200
        assert world.admin.get("projects/") and world.stranger.get("projects/")
    with busy(world.member, channel="pages"):
        assert world.member.pages.get("/search/?q=a").status_code == 429
    assert world.member.get("projects/") and world.member.pages.get("/search/?q=a").status_code == 200


def test_those_who_are_not_signed_in_share_by_address_but_for_health_checks(world, monkeypatch):
    monkeypatch.setattr(shares, "TURN_SECONDS", 0.1)
    with ExitStack() as turns:
        for _ in range(shares.MAX_PER_USER):
            turns.enter_context(shares.shares.turn(("192.0.2.1", "pages"), "192.0.2.1", 100))
        flooding, other = (Client(SERVER_NAME="localhost", REMOTE_ADDR=f"192.0.2.{number}") for number in (1, 2))
        assert [each.get("/accounts/login/").status_code for each in (flooding, other)] == [429, 200]
        assert flooding.get("/healthz").status_code == 200


def test_a_request_past_the_share_waits_for_its_turn(world, apart):
    with busy(world.member):
        answer = apart(world.member.api, "GET", "projects/")
        eventually(lambda: shares.shares._waiting)
    assert answer.result().status_code == 200


def test_a_users_requests_go_one_at_a_time_only_while_another_tenant_is_active(monkeypatch):
    monkeypatch.setattr(shares, "TURN_SECONDS", 0)
    monkeypatch.setattr(shares, "SHARED_SECONDS", 600)
    monkeypatch.setattr(shares, "OVERTAKE_SECONDS", 600)
    turn = shares.Shares().turn
    with turn("mel", "noisy", 12), turn("mel", "noisy", 12):
        with turn("sam", "quiet", 12):
            pass
        with pytest.raises(TooMany), turn("mel", "noisy", 12):
            pass
        monkeypatch.setattr(shares, "OVERTAKE_SECONDS", 0)
        with turn("mel", "noisy", 12):
            pass


def test_members_who_use_up_their_tenants_share_can_still_be_disabled(world, monkeypatch):
    monkeypatch.setattr(shares, "TURN_SECONDS", 0.1)
    with ExitStack() as turns:
        for number in range(shares.MAX_PER_TENANT):
            turns.enter_context(shares.shares.turn(number, world.tenant.pk, 100))
        assert world.member.api("GET", "projects/").status_code == 429
        assert world.stranger.get("projects/")
        assert world.admin.patch("users/mel/", enabled=False).status_code == 200


def test_past_their_share_of_sockets_a_user_gets_429_until_one_closes(world, monkeypatch):
    monkeypatch.setattr(consumer, "MAX_SOCKETS_PER_USER", 2)
    mel, sam = (each.pages.session.session_key for each in (world.member, world.stranger))

    async def visit():
        sockets, answers = [], []

        async def connect(session):
            headers = [
                (b"origin", b"http://localhost"),
                (b"host", b"localhost"),
                (b"cookie", f"sessionid={session}".encode()),
            ]
            scope = {"type": "websocket", "path": "/live/", "query_string": b"topic=projects", "headers": headers}
            sockets.append(socket := ApplicationCommunicator(application, scope))
            await socket.send_input({"type": "websocket.connect"})
            answer = await socket.receive_output(20)
            answers.append(answer.get("status", answer["type"]))

        async def close(socket):
            await socket.send_input({"type": "websocket.disconnect", "code": 1000})
            await socket.wait(20)

        for session in (mel, mel, mel, sam):
            await connect(session)
        await close(sockets[0])
        await connect(mel)
        for number in (1, 3, 4):
            await close(sockets[number])
        return answers

    accept = "websocket.accept"
    assert async_to_sync(visit)() == [accept, accept, 429, accept, accept]
    assert not consumer._sockets


@pytest.mark.parametrize(("path", "limit"), [("/api/v1/clusters/", 8), ("/accounts/login/", 16), ("/nowhere", 16)])
@pytest.mark.parametrize("is_announced", [True, False])
def test_a_large_body_is_refused_at_the_limit_before_it_is_stored(path, limit, is_announced):
    taken, sent = [], []

    async def receive():
        taken.append(1)
        return {"type": "http.request", "body": bytes(2**20), "more_body": len(taken) < 400}

    async def send(message):
        sent.append(message)

    length = [(b"content-length", b"%d" % (400 * 2**20))] if is_announced else []
    scope = {"type": "http", "method": "POST", "path": path, "headers": [(b"host", b"localhost"), *length]}
    async_to_sync(application)(scope, receive, send)
    assert (sent[0]["status"], len(sent)) == (413, 2)
    assert json.loads(sent[1]["body"])["detail"] == f"The body is larger than {limit} MiB."
    assert len(taken) == (0 if is_announced else limit + 1)
