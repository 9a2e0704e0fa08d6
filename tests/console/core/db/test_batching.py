from contextlib import suppress

import pytest
from django.db import transaction

from console.core.db import batching
from console.core.models import Tenant


def count_reads(between):
    reads = []
    with batching.batch():
        for _ in range(2):
            batching.cached("key", lambda: reads.append(1) or "answer")
            between()
    return len(reads)


def roll_back():
    with suppress(KeyError), transaction.atomic():
        raise KeyError


@pytest.mark.parametrize(
    ("between", "reads"),
    [
        (lambda: Tenant.objects.count(), 1),
        (lambda: Tenant.objects.create(name=f"t{Tenant.objects.count()}"), 1),
        (lambda: Tenant.objects.update(display_name="Changed"), 2),
        (roll_back, 2),
    ],
    ids=["select", "insert", "update", "rollback"],
)
def test_an_answer_is_kept_until_a_stored_row_may_have_changed(db, between, reads):
    assert count_reads(between) == reads


@pytest.mark.parametrize("missing", [None, False])
def test_a_negative_answer_is_not_kept(db, missing):
    with batching.batch():
        batching.cached("key", lambda: missing)
        assert batching.cached("key", lambda: "found") == "found"


def test_nothing_is_kept_or_deferred_outside_a_batch():
    calls = []
    batching.defer(calls.append, "item")
    assert calls == [["item"]]
    assert [batching.cached("key", lambda answer=answer: answer) for answer in "ab"] == ["a", "b"]


def test_deferred_work_runs_once_without_what_was_rolled_back(db):
    calls = []
    with batching.batch():
        batching.defer(calls.append, "first")
        with suppress(KeyError), transaction.atomic():
            with transaction.atomic():
                batching.defer(calls.append, "undone")
            raise KeyError
        batching.defer(calls.append, "last")
        assert not calls
    assert calls == [["first", "last"]]
