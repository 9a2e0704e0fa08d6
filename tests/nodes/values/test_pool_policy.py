from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodes.values.pool_policy import Member, plan

NOON = datetime(2030, 1, 1, 12)


@pytest.mark.parametrize(
    ("prefix", "taken", "expected"),
    [
        ("web", [], ("web1", "web2")),
        ("web007", [], ("web007", "web008")),
        ("web", ["web1", "web3"], ("web2", "web4")),
        ("a99", [], ("a99", "a100")),
    ],
)
def test_the_lowest_free_names_are_taken(prefix, taken, expected):
    assert plan(prefix, 2, [], taken).create == expected


def test_unready_nodes_go_first_and_then_the_newest():
    members = [
        Member("web1", False, NOON),
        Member("web2", True, NOON + timedelta(1)),
        Member("web9", True, NOON),
        Member("web10", True, NOON),
    ]
    assert plan("web", 1, members, []).remove == ("web1", "web2", "web10")


@given(st.integers(0, 12), st.dictionaries(st.integers(1, 20), st.booleans()), st.sets(st.integers(1, 20)))
def test_one_plan_reaches_the_quantity(quantity, readiness, others):
    members = [Member(f"n{number}", is_ready, NOON) for number, is_ready in readiness.items()]
    taken = {f"n{number}" for number in (*readiness, *others)}
    result = plan("n", quantity, members, taken)
    assert len({member.name for member in members} - set(result.remove) | set(result.create)) == quantity
    assert not set(result.create) & taken
    assert not (result.create and result.remove)


@given(st.integers(0, 6), st.integers(1, 3), st.randoms(use_true_random=False))
def test_a_roll_keeps_its_quantity_ready_and_stays_within_its_surge(quantity, surge, random):
    members = {f"old{number}": Member(f"old{number}", True, NOON, is_replaced=True) for number in range(quantity)}
    leaving = []
    for _ in range(40):
        result = plan("n", quantity, list(members.values()), {*members, *leaving}, leaving=len(leaving), surge=surge)
        leaving += [members.pop(name).name for name in result.remove]
        members |= {name: Member(name, False, NOON) for name in result.create}
        assert len(members) + len(leaving) <= quantity + surge
        assert sum(member.is_ready for member in members.values()) >= quantity
        if pending := [*leaving, *(name for name, member in members.items() if not member.is_ready)]:
            if (name := random.choice(pending)) in leaving:
                leaving.remove(name)
            else:
                members[name] = Member(name, True, NOON)
    assert [member.is_replaced for member in members.values()] == [False] * quantity
