import errno
from unittest.mock import Mock

import pytest
from django.db import connection

from console.core.resource import writes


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
def test_a_temporary_failure_answers_503_with_the_cause(world, monkeypatch, failure, words):
    monkeypatch.setattr(writes, "_insert", failure)
    answer = world.admin.try_create("locations/", "north")
    assert answer.status_code == 503 and words in answer.json()["detail"]


def test_a_bug_is_not_reported_as_a_temporary_failure(world, monkeypatch):
    monkeypatch.setattr(writes, "_insert", raising_in_the_database("program_limit_exceeded"))
    world.admin._api.raise_request_exception = False
    assert world.admin.try_create("locations/", "north").status_code == 500
