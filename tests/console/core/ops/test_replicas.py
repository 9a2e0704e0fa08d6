import random
import uuid
from collections import Counter
from datetime import timedelta

import psycopg
import pytest
from django.db import connection
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from console.core.models import ControlPlane
from console.core.models.replicas import LOCK_CLASS
from console.core.ops.replicas import reports
from console.core.ops.replicas.presence import owner_of
from nodes.models import NodeDriver


@pytest.fixture
def session(world):
    """Holds the locks of two watchers and a web process, and not that of a third watcher."""
    with psycopg.connect(**{**connection.get_connection_params(), "autocommit": True}) as held:
        for name in ("watch-dead", "web-a", "watch-old", "watch-new"):
            row = ControlPlane.objects.create(name=name, process=name.partition("-")[0], fqdn="<one>", pid=7)
            if name != "watch-dead":
                held.execute("SELECT pg_advisory_lock(%s::int, %s::int)", [LOCK_CLASS, row.pk])
        yield held


def states(person):
    return {each["metadata"]["name"]: each["status"]["phase"] for each in person.get("controlplanes/")["items"]}


def scrape(person):
    return person.pages.get("/metrics", headers={"Authorization": f"Bearer {person.token.secret}"})


def test_clusters_are_spread_evenly_and_only_those_of_a_lost_watcher_move():
    chance = random.Random(9)
    uids = [uuid.UUID(int=chance.getrandbits(128)) for _ in range(3000)]
    before = {uid: owner_of(uid, ["a", "b", "c"]) for uid in uids}
    assert all(900 < count < 1100 for count in Counter(before.values()).values())
    assert all(owner_of(uid, ["c", "a"]) == owner for uid, owner in before.items() if owner != "b")


def test_the_oldest_living_watcher_leads(world, session):
    assert states(world.root) == {"watch-old": "Leader", "watch-new": "Active", "web-a": "Active"}
    old = ControlPlane.objects.get(name="watch-old")
    session.execute("SELECT pg_advisory_unlock(%s::int, %s::int)", [LOCK_CLASS, old.pk])
    assert states(world.root) == {"watch-new": "Leader", "web-a": "Active"}
    assert world.root.get("controlplanes/watch-new/")["status"]["statuses"] == {"State": "Leader"}


def test_only_a_superuser_sees_replicas(world, session):
    page = world.root.pages.get("/controlplanes/").text
    assert "&lt;one&gt;" in page and "No worker is running" in page and "watch-dead" not in page
    assert "watch-old" in world.root.pages.get("/admin/core/controlplane/").text
    assert world.admin.api("GET", "controlplanes/").status_code == 403
    assert {world.admin.pages.get(url).status_code for url in ("/controlplanes/", "/admin/core/controlplane/")} == {403}


@pytest.mark.slow
def test_metrics_have_the_fleet_the_queue_and_each_replica(world, session):
    world.local_cluster()
    NodeDriver.objects.update(due_at=None)
    NodeDriver.objects.filter(name="local").update(due_at=timezone.now() - timedelta(minutes=2))
    world.root.get("clusters/")
    for name in ("web-a", "watch-dead"):
        reports.post(name)
    answer = scrape(world.root.through_token(readOnly=True))
    samples = [each for family in text_string_to_metric_families(answer.text) for each in family.samples]

    def values(name, **labels):
        return [each.value for each in samples if each.name == name and labels.items() <= each.labels.items()]

    assert values("moorage_clusters", tenant="default") == values("moorage_queue_depth", kind="NodeDriver") == [1]
    assert values("moorage_queue_lag_seconds", kind="NodeDriver")[0] >= 120
    assert values("moorage_queue_depth", kind="Node") == [0]
    assert values("moorage_replica", state="Leader", replica="watch-old") == [1]
    assert values("moorage_request_seconds_count", replica="web-a", channel="api", status="2xx")[0] >= 1
    assert "watch-dead" not in answer.text
    assert (scrape(world.admin).status_code, world.root.pages.get("/metrics").status_code) == (403, 401)
