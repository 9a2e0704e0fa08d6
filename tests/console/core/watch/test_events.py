import random
import threading
from datetime import timedelta

import pytest
from django.db import connection, transaction

from clusters.models import Cluster
from console.core.db import bulk
from console.core.db.schema import Schema
from console.core.models import Tenant
from console.core.ops import retention
from console.core.resource import queue, status, writes
from console.core.values.conditions import Condition
from console.core.watch import events, journal
from console.embedded.backup import tables
from nodes.models import Node
from tenancy.models import Project
from tests.support.list_watches import cursor_of, events_since, told, try_watch
from tests.support.world import errors

# A cursor tells transactions apart, so each write must really commit.
pytestmark = pytest.mark.django_db(transaction=True)


def add(person, *names, **labels):
    for name in names:
        body = {"metadata": {"name": name, "labels": labels}, "spec": {"rkeConfig": {}}}
        assert person.api("POST", "clusters/", body).status_code == 201


def label(person, name, **labels):
    assert person.api("PATCH", f"clusters/{name}/", {"metadata": {"labels": labels}}).status_code == 200


def drop(name):
    Cluster.objects.filter(name=name).delete()


def test_with_no_cursor_it_starts_with_each_object_as_the_list_shows_it(world):
    add(world.admin, "a", "b")
    found = events_since(world.admin, "clusters/")
    assert [event["type"] for event in found] == ["ADDED", "ADDED", "BOOKMARK"]
    assert [event["object"] for event in found[:2]] == world.admin.get("clusters/")["items"]


def test_it_resumes_from_a_list_with_only_what_has_changed(world):
    add(world.admin, "same", "edited", "observed", "dropped")
    cursor, uid = cursor_of(world.admin, "clusters/"), Cluster.objects.get(name="dropped").pk
    label(world.admin, "edited", team="web")
    status.write(Cluster.objects.get(name="observed"), Condition("Ready", False, "Down"))
    drop("dropped")
    add(world.admin, "new")
    found = events_since(world.admin, "clusters/", cursor)
    assert told(found) == ["MODIFIED edited", "MODIFIED observed", "DELETED dropped", "ADDED new"]
    metadata = {"name": "dropped", "uid": str(uid)}
    assert found[2]["object"] == {"apiVersion": "moorage.io/v1", "kind": "Cluster", "metadata": metadata}
    assert told(events_since(world.admin, "clusters/", found[-1]["resourceVersion"])) == []


def test_a_write_that_began_first_and_commits_last_is_not_skipped(world):
    has_written, may_commit = threading.Event(), threading.Event()

    def slow_write():
        with transaction.atomic():
            Tenant.objects.create(name="slow")
            has_written.set()
            may_commit.wait(30)
        connection.close()

    cursor = cursor_of(world.root, "tenants/")
    thread = threading.Thread(target=slow_write)
    thread.start()
    has_written.wait(30)
    writes.save(None, Tenant(name="quick"))
    first = events_since(world.root, "tenants/", cursor)
    may_commit.set()
    thread.join()
    second = events_since(world.root, "tenants/", first[-1]["resourceVersion"])
    assert (told(first), told(second)) == (["ADDED quick"], ["ADDED slow"])


def test_an_object_that_came_and_went_is_reported_before_its_namesake(world):
    cursor = cursor_of(world.admin, "clusters/")
    add(world.admin, "a")
    drop("a")
    add(world.admin, "a")
    assert told(events_since(world.admin, "clusters/", cursor)) == ["DELETED a", "ADDED a"]


def test_entering_and_leaving_the_filter_are_added_and_deleted(world):
    route = "clusters/?labelSelector=team=web"
    add(world.admin, "leaves", team="web")
    add(world.admin, "enters", "outside", "dropped-outside")
    cursor = cursor_of(world.admin, route)
    label(world.admin, "leaves", team="db")
    label(world.admin, "enters", team="web")
    label(world.admin, "outside", team="db")
    drop("dropped-outside")
    assert told(events_since(world.admin, route, cursor)) == ["DELETED leaves", "ADDED enters"]


def test_bulk_writes_and_cascades_are_seen(world):
    add(world.admin, "a")
    cluster = Cluster.objects.get()
    nodes = [Node(tenant=world.tenant, cluster=cluster, name=name, imported=True) for name in ("one", "two")]
    cursors = [cursor_of(world.admin, "nodes/")]
    bulk.insert(nodes)
    cursors.append(cursor_of(world.admin, "nodes/"))
    assert told(events_since(world.admin, "nodes/", cursors[0])) == ["ADDED one", "ADDED two"]
    Node.objects.filter(name="two").update(description="changed")
    assert told(events_since(world.admin, "nodes/", cursors[1])) == ["MODIFIED two"]
    drop("a")
    found = events_since(world.admin, "nodes/", cursors[1])
    assert told(found) == ["DELETED one", "DELETED two"] and found[0]["object"]["metadata"]["namespace"] == "a"


def test_the_work_queue_and_a_dry_run_are_no_changes(world):
    add(world.admin, "a")
    cursor = cursor_of(world.admin, "clusters/")
    queue.wake(Cluster.objects.get())
    queue.wake_all(Cluster.objects.all(), within=timedelta(hours=1))
    assert world.admin.api("DELETE", "clusters/a/?dryRun=true").status_code == 202
    assert told(events_since(world.admin, "clusters/", cursor)) == []


def test_nobody_is_told_the_name_of_what_they_could_not_see(world):
    world.admin.create("projects/", "shared", members=["mel"])
    world.admin.create("projects/", "secret")
    cursors = {person: cursor_of(person, "projects/") for person in (world.member, world.stranger)}
    world.admin.create("projects/", "brief")
    Project.objects.all().delete()
    assert told(events_since(world.member, "projects/", cursors[world.member])) == ["DELETED shared"]
    assert told(events_since(world.stranger, "projects/", cursors[world.stranger])) == []


def test_rights_that_come_and_go_add_and_delete_objects_that_did_not_change(world):
    world.admin.create("projects/", "old", members=["mel"])
    world.admin.create("projects/", "below-old", parentProjectName="old")
    world.admin.create("projects/", "new")
    world.admin.create("projects/", "below-new", parentProjectName="new")
    cursor = cursor_of(world.member, "projects/")
    world.admin.patch("projects/old/", members=[])
    world.admin.patch("projects/new/", members=["mel"])
    found = told(events_since(world.member, "projects/", cursor))
    assert found == ["DELETED old", "DELETED below-old", "ADDED new", "ADDED below-new"]


def test_the_cursor_of_another_user_or_list_gets_410_and_tells_nothing(world):
    add(world.admin, "a")
    cursor = cursor_of(world.admin, "clusters/")
    assert try_watch(world.admin, "tenants/", cursor).status_code == 410
    drop("a")
    assert try_watch(world.stranger, "clusters/", cursor).status_code == 410


@pytest.mark.slow
def test_a_client_that_is_cut_off_after_any_event_still_ends_with_the_list(world, monkeypatch):
    monkeypatch.setattr(events, "BATCH_SIZE", 4)
    chance, route, cursor, copy = random.Random(1), "tenants/?labelSelector=on=yes", None, {}

    def follow(count):
        nonlocal cursor
        found = events_since(world.root, route, cursor)[:count]
        for event in found:
            cursor = event["resourceVersion"]
            if event["type"] == "DELETED":
                copy.pop(event["object"]["metadata"]["name"], None)
            elif "object" in event:
                assert (event["type"] == "MODIFIED") == (event["object"]["metadata"]["name"] in copy)
                copy[event["object"]["metadata"]["name"]] = event["object"]
        return found

    for step in range(40):
        for name in chance.sample("abcdefghijkl", 3):
            tenant = Tenant.objects.filter(name=name).first() or Tenant(name=name)
            if not tenant._state.adding and chance.random() < 0.3:
                tenant.delete()
            else:
                tenant.labels = {"on": chance.choice(["yes", "yes", "no"]), "step": str(step)}
                writes.save(None, tenant)
        follow(chance.randint(1, 3))
    while told(follow(None)):
        pass
    assert copy and copy == {item["metadata"]["name"]: item for item in world.root.get(route)["items"]}


@pytest.mark.parametrize("limit", [{"RETENTION": timedelta()}, {"MAX_ENTRIES": 0}])
def test_a_cursor_gets_410_once_changes_after_it_are_forgotten(world, monkeypatch, limit):
    old = cursor_of(world.admin, "clusters/")
    add(world.admin, "a")
    retention.delete_expired()
    assert told(events_since(world.admin, "clusters/", old)) == ["ADDED a"]
    recent = cursor_of(world.admin, "clusters/")
    monkeypatch.setattr(journal, *limit.copy().popitem())
    journal.delete_expired()
    assert try_watch(world.admin, "clusters/", old).status_code == 410
    assert told(events_since(world.admin, "clusters/", recent)) == []


@pytest.mark.slow
def test_a_cursor_from_before_a_restore_gets_410(world, tmp_path):
    add(world.admin, "a")
    tables.dump(tmp_path / "backup")
    label(world.admin, "a", lost="yes")
    cursor = cursor_of(world.admin, "clusters/")
    tables.load(tmp_path / "backup", Schema().applied)
    refusal = try_watch(world.admin, "clusters/", cursor)
    assert (refusal.status_code, refusal.json()["detail"]) == (410, events.TOO_OLD)


def test_the_journal_keeps_no_secret(world):
    world.admin.patch("users/mel/", displayName="Mel")
    world.member.token.delete()
    with connection.cursor() as cursor:
        cursor.execute("SELECT string_agg(before::text, '') FROM core_journal")
        [kept] = cursor.fetchone()
    assert world.member.token.name in kept
    assert world.member.user.password not in kept and world.member.token.digest not in kept


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("watch=true&resourceVersion=7", "resourceVersion"),
        ("watch=true&resourceVersion=", "resourceVersion"),
        ("watch=true&timeoutSeconds=0", "timeoutSeconds"),
        ("watch=true&limit=5", "limit"),
        ("watch=true&ordering=name", "ordering"),
        ("watch=true&labelSelector=a%20in", "labelSelector"),
        ("timeoutSeconds=5", "timeoutSeconds"),
        ("watch=false&resourceVersion=x", "resourceVersion"),
    ],
)
def test_a_parameter_that_cannot_take_effect_is_refused_by_name(world, query, field):
    assert list(errors(world.admin.api("GET", f"clusters/?{query}"))) == [field]


def test_a_watch_below_a_parent_that_cannot_be_seen_gets_404(world):
    add(world.admin, "a")
    assert try_watch(world.stranger, "clusters/a/nodes/").status_code == 404
