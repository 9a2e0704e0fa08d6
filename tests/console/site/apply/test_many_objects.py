"""The objects of one apply share lookups and follow-up work. The result must be that of writing them one by one."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from console.core.models import AuditEntry, Event
from console.core.resource import queue
from tenancy.models import Project
from tests.support.world import kubeconfig_text

from .helpers import assert_problems, by_api, manifest


def cpu(amount):
    return {"east": {"hard": {"cpu": str(amount)}}}


def child(name, amount, **spec):
    return manifest("Project", name, parentProjectName="top", clusters=cpu(amount), **spec)


@pytest.fixture(autouse=True)
def top(world):
    world.admin.create("clusters/", "east", importedConfig={"kubeconfig": kubeconfig_text()})
    world.admin.create("projects/", "top", clusters=cpu(100), members=["mel"])


def test_a_further_sub_project_costs_four_queries(world):
    def count_queries(prefix, count):
        text = "".join(child(f"{prefix}{number}", 1, viewers=["ada"]) for number in range(count))
        with CaptureQueriesContext(connection) as captured:
            assert len(by_api(world.member, text).actions) == count
        return sum("pg_locks" not in query["sql"] for query in captured)  # that one runs by the clock

    few = count_queries("a", 5)
    assert count_queries("b", 15) - few <= 4 * 10


def test_new_sub_projects_cannot_together_exceed_their_parent(world):
    [(_, message)] = by_api(world.member, child("a", 40) + child("b", 40) + child("c", 40)).errors
    assert "40 was asked, and 20 is free" in message
    assert Project.objects.count() == 1


def test_new_namespaces_and_sub_projects_share_their_project(world):
    namespaces = (
        manifest("Namespace", f"east-{name}", "top", clusterName="east", namespace=name, hard={"cpu": "40"})
        for name in "bc"
    )
    [(_, message)] = by_api(world.member, child("a", 40) + "".join(namespaces)).errors
    assert "40 was asked, and 20 is free" in message


def test_a_new_sub_project_is_checked_against_an_edit_before_it(world):
    by_api(world.member, child("old", 10))
    [(_, message)] = by_api(world.member, child("a", 10) + child("old", 80) + child("b", 20)).errors
    assert "20 was asked, and 10 is free" in message


def test_the_parent_shows_what_its_new_sub_projects_take(world):
    by_api(world.member, child("a", 10) + child("b", 20))
    assert Project.objects.get(name="top").allocated == {"east": {"cpu": "30"}}


@pytest.mark.parametrize("count", [2, queue.MAX_SENT_PER_BATCH + 1])
def test_each_new_object_is_due_and_has_its_event_and_audit_entry(world, count):
    names = [f"p{number}" for number in range(count)]
    by_api(world.member, "".join(child(name, 1) for name in names))
    assert Project.objects.filter(queue.CLAIMABLE, name__in=names).count() == count
    events = Event.objects.filter(actor=world.member.user, subject_kind="Project").order_by("id")
    assert [(event.subject_name, event.reason) for event in events] == [(name, "Created") for name in names]
    entries = AuditEntry.objects.filter(user_name="mel", subject_kind="Project").order_by("id")
    assert [(entry.subject_name, entry.address) for entry in entries] == [(name, "127.0.0.1") for name in names]
    assert {"field": "spec.clusters.east.hard.cpu", "old": None, "new": "1"} in entries[0].changes


def test_a_document_that_is_accepted_on_a_second_try_is_recorded_once(world):
    by_api(world.member, child("old", 100))
    assert by_api(world.member, child("new", 50) + child("old", 50)).actions == {"new": "create", "old": "update"}
    assert Event.objects.filter(subject_name="new").count() == 1


def test_a_wrong_read_only_value_undoes_its_object_before_the_next_try(world):
    outcome = by_api(world.member, child("a", 60, finalizers=["other"]) + child("b", 40))
    assert_problems(outcome.errors, (12, "This is read-only"))
