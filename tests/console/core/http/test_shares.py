"""Each user and tenant gets a share of the web process."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.db import connection
from django.test import Client

from console.asgi import application
from console.core.http import shares
from console.core.live import consumer
from console.core.values.problems import TooMany
from tests.support.waiting import eventually


@contextmanager
def busy(person, count=shares.MAX_PER_USER, channel="api"):
    with ExitStack() as turns:
        for _ in range(count):
            turns.enter_context(shares.shares.turn((person.user.pk, channel), person.user.tenant_id, 100))
        yield


def test_past_their_share_a_user_gets_429_and_nobody_else_does(world, monkeypatch):
    monkeypatch.setattr(shares, "SLOT_WAIT_SECONDS", 0)
    with busy(world.member):
        refused = world.member.api("GET", "projects/")
        assert (refused.status_code, refused.json()["detail"], refused["Retry-After"]) == (429, shares.TOO_MANY, "5")
        assert world.member.pages.get("/tokens/").status_code == 200
        assert world.admin.get("projects/") and world.stranger.get("projects/")
    with busy(world.member, channel="pages"):
        assert world.member.pages.get("/search/?q=a").status_code == 429
    assert world.member.get("projects/") and world.member.pages.get("/search/?q=a").status_code == 200


def test_anonymous_requests_are_limited_by_address_except_for_health_checks(world, monkeypatch):
    monkeypatch.setattr(shares, "SLOT_WAIT_SECONDS", 0)
    with ExitStack() as turns:
        for _ in range(shares.MAX_PER_USER):
            turns.enter_context(shares.shares.turn(("192.0.2.1", "pages"), "192.0.2.1", 100))
        flooding, other = (Client(SERVER_NAME="localhost", REMOTE_ADDR=f"192.0.2.{number}") for number in (1, 2))
        assert [each.get("/accounts/login/").status_code for each in (flooding, other)] == [429, 200]
        assert flooding.get("/healthz").status_code == 200


@pytest.mark.django_db(transaction=True)
def test_a_request_past_the_share_waits_for_a_slot(world):
    def request():
        try:
            return world.member.api("GET", "projects/")
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool, busy(world.member):
        answer = pool.submit(request)
        eventually(lambda: shares.shares._waiting)
    assert answer.result().status_code == 200


def test_a_users_requests_go_one_at_a_time_only_while_another_tenant_is_active(monkeypatch):
    monkeypatch.setattr(shares, "SLOT_WAIT_SECONDS", 0)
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
    monkeypatch.setattr(shares, "SLOT_WAIT_SECONDS", 0)
    with ExitStack() as turns:
        for number in range(shares.MAX_PER_TENANT):
            turns.enter_context(shares.shares.turn(number, world.tenant.pk, 100))
        assert world.member.api("GET", "projects/").status_code == 429
        assert world.stranger.get("projects/")
        assert world.admin.patch("users/mel/", enabled=False).status_code == 200


@pytest.mark.django_db(transaction=True)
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
