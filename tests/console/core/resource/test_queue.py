from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import redis
from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from console.core.resource import queue, writes
from nodes.models import NodeDriver


@pytest.fixture
def row(world):
    driver = NodeDriver.objects.get(name="local")
    queue.wake(driver)
    return driver


@pytest.fixture
def broker():
    return redis.from_url(settings.MOORAGE.broker_url)


def test_the_sweep_resends_what_the_broker_lost_and_what_a_dead_worker_held(row, broker):
    long_ago = timezone.now() - timedelta(minutes=1)
    for state in ({"due_at": long_ago}, {"due_at": None, "lease_until": long_ago}):
        broker.flushall()
        NodeDriver.objects.filter(pk=row.pk).update(sent_at=long_ago, **state)
        queue.sweep()
        queue.sweep()
        assert broker.llen("moorage") == 1


@pytest.mark.django_db(transaction=True)
def test_the_sweep_skips_a_row_that_a_long_write_holds(row, broker):
    def sweep():
        queue.sweep()
        connection.close()

    broker.flushall()
    NodeDriver.objects.filter(pk=row.pk).update(sent_at=None, due_at=timezone.now())
    with ThreadPoolExecutor() as elsewhere, writes.editing(None, row):
        elsewhere.submit(sweep).result(30)
    assert broker.llen("moorage") == 0
    queue.sweep()
    assert broker.llen("moorage") == 1


@pytest.mark.django_db(transaction=True)
def test_a_write_that_is_rolled_back_wakes_nobody(row, broker):
    broker.flushall()
    with transaction.atomic():
        row.description = "never mind"
        writes.save(None, row)
        assert broker.llen("moorage") == 0
        transaction.set_rollback(True)
    assert broker.llen("moorage") == 0


@pytest.mark.parametrize(("waited", "since_sent", "is_sent"), [(5, 4, True), (25, 5, False), (3600, 31, True)])
def test_the_longer_a_row_has_waited_the_less_often_it_is_sent(world, monkeypatch, waited, since_sent, is_sent):
    sent, now = [], timezone.now()
    monkeypatch.setattr(queue, "send", lambda model, uid: sent.append(uid))
    row = NodeDriver.objects.filter(name="local")
    row.update(due_at=now - timedelta(seconds=waited), sent_at=now - timedelta(seconds=since_sent))
    queue.sweep()
    assert (row.get().pk in sent) == is_sent


@pytest.mark.parametrize(("due_in", "expected"), [(None, 60), (5, 5), (600, 60)])
def test_a_delayed_wake_never_postpones_a_run(row, due_in, expected):
    rows, now = NodeDriver.objects.filter(pk=row.pk), timezone.now()
    rows.update(due_at=now + timedelta(seconds=due_in) if due_in else None)
    queue.wake_all(rows, within=timedelta(seconds=60))
    assert expected - 1 < (rows.get().due_at - now).total_seconds() < expected + 30
