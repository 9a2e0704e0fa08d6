"""Machines that are asked for together are installed in one pass."""

from datetime import timedelta

import pytest
from django.utils import timezone

from console.core.outcomes import Wait
from console.core.resource import status
from console.core.values.conditions import Condition
from nodes.drivers.base import TOO_FEW_HOSTS
from nodes.engine.phases import machines
from nodes.models import Node, NodePool
from tests.support.world import reconcile_due

pytestmark = pytest.mark.slow

SAVED = Condition("Saved", True)


@pytest.fixture
def pair(world):
    """Two workers, of which the first has its machine."""
    world.local_cluster()
    reconcile_due(NodePool)
    first, second = Node.objects.filter(pool__name="web").order_by("name")
    status.write(first, SAVED)
    return [first, second]


def test_the_first_machine_waits_a_few_seconds_for_the_second(pair, monkeypatch):
    with pytest.raises(Wait, match=f"the machines of {pair[1].name}") as caught:
        machines._wait_for_other_new_machines(pair)
    assert 0 < caught.value.seconds <= machines.JOIN_GRACE_SECONDS
    later = timezone.now() + timedelta(seconds=machines.JOIN_GRACE_SECONDS)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert machines._wait_for_other_new_machines(pair) is None


@pytest.mark.parametrize(
    ("conditions", "columns"),
    [
        ([SAVED], {}),
        ([Condition("Initialized", None, TOO_FEW_HOSTS, "No host is free.")], {}),
        ([], {"attempts": 1}),
        ([], {"halted": True}),
        ([], {"imported": True}),
        ([], {"deleted_at": timezone.now()}),
    ],
)
def test_it_waits_for_no_machine_that_is_up_or_not_on_its_way(pair, conditions, columns):
    status.assign(pair[1], *conditions, **columns)
    assert machines._wait_for_other_new_machines(pair) is None


def test_a_node_that_has_begun_to_join_waits_for_no_other(pair):
    pair[0].pod_cidr = "10.42.1.0/24"
    assert machines._wait_for_other_new_machines(pair) is None
