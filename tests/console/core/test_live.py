"""The websocket, over the real channel layer."""

import asyncio
import json
from functools import partial

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from asgiref.testing import ApplicationCommunicator
from channels.layers import get_channel_layer

from clusters.models import Cluster
from console.asgi import application
from console.core.live import audiences, consumer, publish
from console.core.resource import status

pytestmark = pytest.mark.django_db(transaction=True)


def frames(person, topic, during=lambda: None, origin="http://localhost", first_within=10):
    """Return what a page receives while `during` runs. A number is the code that the socket was closed with."""

    async def listen():
        cookie = f"sessionid={person.pages.session.session_key}" if person else ""
        headers = [(b"origin", origin.encode()), (b"host", b"localhost"), (b"cookie", cookie.encode())]
        scope = {"type": "websocket", "path": "/live/", "query_string": f"topic={topic}".encode(), "headers": headers}
        socket = ApplicationCommunicator(application, scope)
        await socket.send_input({"type": "websocket.connect"})
        if (await socket.receive_output(10))["type"] != "websocket.accept":
            return ["refused"]
        await sync_to_async(during)()
        received = []
        while not await socket.receive_nothing(0.2 if received else first_within):
            message = await socket.receive_output()
            received.append(message.get("code") or json.loads(message["text"]))
            if message["type"] == "websocket.close":
                break
        await socket.send_input({"type": "websocket.disconnect", "code": 1000})
        await socket.wait(5)
        return received

    return async_to_sync(listen)()


@pytest.fixture
def cluster(world):
    world.admin.create("clusters/", "prod", rkeConfig={})
    return Cluster.objects.get()


def test_a_list_is_sent_changed_rows(world, cluster):
    [frame] = frames(world.admin, "clusters", lambda: world.admin.patch("clusters/prod/", description="one"))
    assert f'id="row-{cluster.uid}"' in frame["rows"]


@pytest.mark.slow
def test_another_tenants_list_is_sent_nothing(world, cluster):
    edit = partial(world.admin.patch, "clusters/prod/", description="two")
    assert frames(world.stranger, "clusters", edit, first_within=0.6) == []


@pytest.mark.slow
def test_a_member_is_told_to_refresh_and_gets_no_rows(world, cluster):
    told = frames(world.member, "clusters", lambda: world.admin.patch("clusters/prod/", description="three"))
    assert told == [{"rows": "", "refresh": True}]


def test_outsiders_cannot_listen(world, cluster):
    for person in (world.stranger, world.member, None):
        assert frames(person, f"clusters:{cluster.uid}") == [4403]
    assert frames(world.admin, "clusters:nonsense") == [4403]


def test_another_origin_cannot_connect(world):
    for origin in ("https://elsewhere.example", "http://localhost:30080"):
        assert frames(world.admin, "clusters", origin=origin) == ["refused"]


@pytest.mark.parametrize("change", [{"enabled": False}, {"administrator": False}, {"password": "set by someone else"}])
def test_an_open_page_is_closed_when_its_user_loses_access(world, cluster, change):
    assert frames(world.admin, f"clusters:{cluster.uid}", lambda: world.root.patch("users/ada/", **change)) == [4403]


def test_signing_out_closes_open_pages(world, cluster):
    assert frames(world.admin, "clusters", lambda: world.admin.pages.post("/accounts/logout/"))[-1] == 4403


@pytest.mark.slow
def test_the_refresh_pause_counts_busy_pages_and_not_idle_ones(world, cluster, monkeypatch):
    def pause(description):
        [frame] = frames(world.admin, "clusters", lambda: world.admin.patch("clusters/prod/", description=description))
        return frame.get("pause")

    monkeypatch.setattr(consumer, "open_pages", set(range(199)))
    assert pause("one") is None
    monkeypatch.setattr(consumer, "busy_pages", set(range(39)))
    assert pause("two") == 10


def test_what_is_committed_together_is_one_message(world, cluster):
    def change_twice():
        with publish.batched():
            for count in (1, 2):
                status.write(cluster, node_count=count)

    [frame] = frames(world.admin, "clusters", change_twice)
    assert frame["rows"].count("<tr ") == 2


@pytest.mark.parametrize(("behind", "rows"), [(3, "<tr>" * 3), (consumer.MAX_MERGED + 1, "")])
def test_a_page_that_has_fallen_behind_gets_one_message(world, cluster, behind, rows):
    async def all_at_once():
        [inbox] = audiences._subscriptions[publish.list_group("clusters", cluster.tenant_id)].inboxes
        for _ in range(behind):
            inbox.put_nowait({"type": "page.changed", "rows": "<tr>", "refresh": False})

    assert frames(world.admin, "clusters", async_to_sync(all_at_once)) == [{"rows": rows, "refresh": not rows}]
    assert not audiences._subscriptions
    assert not consumer.open_pages


def test_a_shared_subscription_outlives_one_listener_and_can_be_joined_again():
    async def hears(inbox):
        await asyncio.sleep(0.2)  # a subscription is not acknowledged
        await get_channel_layer().group_send("shared", {"type": "word"})
        return await asyncio.wait_for(inbox.get(), 5) == {"type": "word"}

    async def come_and_go():
        stays, leaves = audiences.Inbox(), audiences.Inbox()
        async with audiences.joined("shared", stays):
            async with audiences.joined("shared", leaves):
                pass
            assert await hears(stays)
        assert leaves.empty()
        async with audiences.joined("shared", leaves):
            assert await hears(leaves)

    async_to_sync(come_and_go)()
