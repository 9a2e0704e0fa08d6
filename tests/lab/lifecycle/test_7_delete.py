import pytest

from tests.support import machine
from tests.support.upgrade import CLUSTER

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.ordered]


def test_a_deleted_cluster_leaves_nothing_on_the_machine(console, machine_before):
    console.delete(CLUSTER)
    machine.assert_nothing_is_left(console, machine_before)


def test_the_console_logged_no_traceback(console):
    assert "Traceback" not in console.output
