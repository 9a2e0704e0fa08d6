from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.utils import timezone

from console.core.models import PendingCall
from console.core.resource import durable, queue, status
from console.core.values.conditions import Condition
from nodes.models import Node, NodePool
from tests.support.built import built


@pytest.fixture
def pool(world):
    """An idle pool, with no pending calls."""
    built(world)
    PendingCall.objects.all().delete()
    NodePool.objects.update(due_at=None)
    return NodePool.objects.filter(name="web")


def fail_a_node():
    status.write(Node.objects.get(name="web-1"), Condition("Ready", False, "KubeletNotReady"))


def replay_later():
    PendingCall.objects.update(created_at=timezone.now() - timedelta(minutes=1))
    durable.replay()


@pytest.mark.slow
def test_a_wake_survives_a_process_that_dies_just_after_its_status_commit(pool):
    fail_a_node()  # in a test's transaction, nothing that follows a commit runs
    durable.replay()
    assert pool.get().due_at is None
    replay_later()
    assert pool.get().due_at and not PendingCall.objects.exists()


@pytest.mark.slow
def test_a_wake_that_was_made_is_not_kept(pool, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        fail_a_node()
    assert pool.get().due_at and not PendingCall.objects.exists()


@pytest.mark.slow
def test_a_call_that_fails_is_kept_and_does_not_block_others(pool, monkeypatch, caplog):
    monkeypatch.setitem(durable._calls, "broken", Mock(side_effect=KeyError))
    for name in ("broken", "of another release"):
        PendingCall.objects.create(name=name, arguments=[])
    fail_a_node()
    replay_later()
    assert pool.get().due_at and "KeyError" in caplog.text
    assert [each.name for each in PendingCall.objects.all()] == ["broken"]


@pytest.mark.slow
def test_one_round_of_resyncs_makes_every_idle_row_due_but_a_halted_one(pool):
    later = timezone.now() + timedelta(hours=1)
    Node.objects.update(due_at=None)
    Node.objects.filter(name="web-1").update(halted=True)
    Node.objects.filter(name="web-2").update(due_at=later)
    for _, part in zip(range(queue.RESYNC_PARTS), queue.resync_parts(), strict=False):
        queue.resync(part)
    due = dict(Node.objects.values_list("name", "due_at"))
    assert (due["web-1"], due["web-2"]) == (None, later)
    assert due["control-1"] < later and pool.get().due_at < later
