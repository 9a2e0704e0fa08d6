from itertools import product

from console.core.values.conditions import Condition, merge


def test_times_change_only_with_the_status_or_the_content():
    updates = [Condition("Ready", *values) for values in product([True, False, None], "ab", "xy")]
    for first, second in product(updates, repeat=2):
        [entry] = merge(merge([], [first], "then"), [second], "now")
        assert entry["lastTransitionTime"] == ("then" if first.status == second.status else "now")
        assert entry["lastUpdateTime"] == ("then" if first == second else "now")


def test_merging_keeps_the_order_and_sanitizes_messages():
    stored = merge([], [Condition("A", True), Condition("B", True)])
    merged = merge(stored, [Condition("C", None), Condition("A", False, "R", "\x00" + "x" * 9000)])
    assert [(each["type"], each["status"]) for each in merged] == [("A", "False"), ("B", "True"), ("C", "Unknown")]
    assert merged[0]["message"] == "x" * 6000
