"""What the console says when it cannot serve."""

import errno
from unittest.mock import Mock

import pytest
from django.db import connection

from console.core import disk
from console.core.resource import writes
from console.site.alerts import sync

GIB = 2**30


@pytest.mark.parametrize(
    ("room", "is_low", "is_full"),
    [
        (disk.Room(3 * GIB, 20 * GIB, 10**6, 10**6), False, False),
        (disk.Room(GIB, 20 * GIB, 10**6, 10**6), True, False),
        (disk.Room(50 * GIB, 2000 * GIB, 10**6, 10**6), False, False),
        (disk.Room(2**20, 20 * GIB, 10**6, 10**6), True, True),
        (disk.Room(10 * GIB, 20 * GIB, 5000, 10**6), True, False),
        (disk.Room(10 * GIB, 20 * GIB, 0, 10**6), True, True),
        (disk.Room(10 * GIB, 20 * GIB, 0, 0), False, False),
    ],
)
def test_a_disk_is_low_and_then_full_by_its_bytes_or_its_inodes(room, is_low, is_full):
    assert (room.is_low, room.is_full) == (is_low, is_full)


def test_a_disk_that_fills_is_raised_beforehand_and_only_to_superusers(world, monkeypatch):
    monkeypatch.setattr(disk, "room", lambda: disk.Room(GIB, 20 * GIB, 10**6, 10**6))
    sync.update()
    [item] = world.root.get("attention/")["items"]
    assert item["spec"]["title"] == "The console is running out of disk space"
    assert "1.0\xa0GB of 20.0\xa0GB free" in item["spec"]["message"]
    assert "running out of disk space" in world.root.pages.get("/").text
    assert world.admin.get("attention/")["items"] == []
    monkeypatch.setattr(disk, "room", lambda: disk.Room(10 * GIB, 20 * GIB, 10**6, 10**6))
    sync.update()
    assert world.root.get("attention/")["items"] == []


def raising_in_the_database(state):
    def fail(*_):
        with connection.cursor() as cursor:
            cursor.execute(f"DO $$ BEGIN RAISE USING ERRCODE = '{state}'; END $$")

    return fail


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")), "The console's disk is full"),
        (raising_in_the_database("disk_full"), "The disk of the console's database is full"),
        (raising_in_the_database("query_canceled"), "took too long"),
        (raising_in_the_database("lock_not_available"), "Another change holds"),
        (raising_in_the_database("deadlock_detected"), "Another change holds"),
        (raising_in_the_database("too_many_connections"), "does not answer"),
    ],
)
def test_what_may_work_later_answers_503_with_the_cause(world, monkeypatch, failure, words):
    monkeypatch.setattr(writes, "_insert", failure)
    answer = world.admin.try_create("locations/", "north")
    assert answer.status_code == 503 and words in answer.json()["detail"]


def test_a_bug_is_not_passed_off_as_a_passing_state(world, monkeypatch):
    monkeypatch.setattr(writes, "_insert", raising_in_the_database("program_limit_exceeded"))
    world.admin._api.raise_request_exception = False
    assert world.admin.try_create("locations/", "north").status_code == 500
