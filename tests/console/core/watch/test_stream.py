import json
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from console.core.http import shares
from console.core.watch import events, stream
from tests.support.console import Console
from tests.support.list_watches import told
from tests.support.waiting import eventually

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def console():
    with Console() as running:
        yield running.start()
        assert "Traceback" not in running.output


@contextmanager
def watching(api, route, **query):
    with api.stream("GET", route, params={"watch": "true", **query}) as response:
        assert response.status_code == 200, response.read()
        assert response.headers["content-type"] == "application/x-ndjson"
        yield map(json.loads, response.iter_lines())


def until_bookmark(lines):
    found = []
    while (event := next(lines))["type"] != "BOOKMARK":
        found.append(event)
    return found


def next_change(lines):
    return told([next(event for event in lines if "object" in event)])[0]


def test_changes_arrive_as_they_happen(console):
    with watching(console.api, "tenants/", search="live") as lines:
        assert until_bookmark(lines) == []
        console.create("tenants/", "live")
        assert next_change(lines) == "ADDED live"
        console.patch("tenants/live/", displayName="Live")
        assert next_change(lines) == "MODIFIED live"
        console.delete("tenants/live/")
        assert next_change(lines) == "DELETED live"


def test_it_ends_at_its_timeout_with_a_cursor_to_resume_from(console):
    with watching(console.api, "tenants/", search="later", timeoutSeconds=1) as lines:
        last = list(lines)[-1]
    console.create("tenants/", "later")
    with watching(console.api, "tenants/", search="later", resourceVersion=last["resourceVersion"]) as lines:
        assert told(until_bookmark(lines)) == ["ADDED later"]


def test_a_long_list_comes_whole_before_the_first_bookmark(console):
    names = [f"many-{number}" for number in range(events.BATCH_SIZE + 5)]
    documents = [{"apiVersion": "moorage.io/v1", "kind": "Tenant", "metadata": {"name": name}} for name in names]
    for document in documents:
        console.api.post("tenants/", json=document).raise_for_status()
    with watching(console.api, "tenants/", search="many-") as lines:
        assert told(until_bookmark(lines)) == [f"ADDED {name}" for name in names]


def test_a_revoked_token_is_told_nothing_more(console):
    token = console.create("tokens/", "brief")["status"]["token"]
    api = console.client()
    api.headers["Authorization"] = f"Bearer {token}"
    with watching(api, "tenants/", search="unseen") as lines:
        until_bookmark(lines)
        console.delete("tokens/brief/")
        console.create("tenants/", "unseen")
        assert told(lines) == []
    assert api.get("tenants/?watch=true").status_code == 401


def test_it_ends_with_its_parent(console):
    console.create("projects/", "parent")
    with watching(console.api, "projects/parent/namespaces/") as lines:
        until_bookmark(lines)
        console.delete("projects/parent/")
        assert told(lines) == []


def test_idle_watches_hold_no_slot_thread_or_connection_and_are_capped(console):
    console.create("users/", "watcher")
    api, web = console.client("watcher"), psutil.Process(console.pid("web"))
    threads = web.num_threads()
    with ExitStack() as open_watches, console.database() as database:
        for _ in range(stream.MAX_PER_USER):
            until_bookmark(lines := open_watches.enter_context(watching(api, "projects/")))
            open_watches.callback(list, iter([lines]))  # a dropped iterator would close its connection
        assert shares.MAX_PER_USER < stream.MAX_PER_USER and api.get("projects/").status_code == 200
        refusal = api.get("projects/?watch=true")
        assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "5")
        assert web.num_threads() < threads + 10
        assert database.execute("SELECT count(*) FROM pg_stat_activity WHERE datname IS NOT NULL").fetchone()[0] < 40
    eventually(lambda: api.get("projects/?watch=true&timeoutSeconds=1").status_code == 200, 20)
