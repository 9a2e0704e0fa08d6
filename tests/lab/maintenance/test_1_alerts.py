"""A real kubelet: its use shows in the charts, and stopping it raises one item and one webhook."""

import pytest

from tests.support.console import CONTROL, require_local_hosts
from tests.support.receivers import SECRET, Hook
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
NOT_READY = "Node c/web-1 is not ready"


def measured(console):
    """A sample that was taken before the kubelets had figures is dropped, so that the next comes at once."""
    with console.database() as database:
        database.execute("DELETE FROM site_usagesample WHERE cpu_used IS NULL OR unmeasured > 0")
        columns = "cpu_used, cpu_allocatable, memory_used, memory_allocatable"
        return database.execute(f"SELECT {columns} FROM site_usagesample WHERE cluster_id IS NOT NULL").fetchone()


def test_a_kubelet_is_measured_and_its_silence_is_told_once(console):
    def titles():
        return [item["spec"]["title"] for item in console.get("attention/")["items"]]

    require_local_hosts()
    console.start().add_cluster("c", {"control": CONTROL, "web": {"quantity": 1}})
    with Hook() as hook:
        console.create("notificationchannels/", "ops", url=hook.url, signingSecret=SECRET)
        console.until_nodes_ready("c", "control-1", "web-1")
        cpu, cores, memory, room = eventually(lambda: measured(console), 180)
        assert 0 < cpu <= 2 * cores
        assert 2**20 < memory <= 2 * room
        assert (titles(), hook.events) == ([], [])

        worker = console.host("c", "web-1")
        worker.run("systemctl stop kubelet")
        assert eventually(lambda: hook.events, 180, titles) == [("raised", NOT_READY)]
        assert titles() == [NOT_READY]

        worker.run("systemctl start kubelet")
        eventually(lambda: hook.events[1:], 120, titles)
        console.until_nodes_ready("c", "control-1", "web-1")
        assert titles() == []
        assert hook.events == [("raised", NOT_READY), ("cleared", NOT_READY)]
        assert len(hook.requests) == 2
    with console.database() as database:
        spans = database.execute("SELECT status FROM nodes_conditionspan WHERE type = 'Ready' ORDER BY id").fetchall()
    assert (None,) in spans
