import pytest

from tests.support.health import PAUSE, UNPAUSE
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
NOT_READY = "Node c/web-1 is not ready"


def usage_sample(console):
    """Drops samples from before the kubelets had figures, so that the next one is taken at once."""
    with console.database() as database:
        database.execute("DELETE FROM site_usagesample WHERE cpu_used IS NULL OR unmeasured > 0")
        columns = "cpu_used, cpu_allocatable, memory_used, memory_allocatable"
        return database.execute(f"SELECT {columns} FROM site_usagesample WHERE cluster_id IS NOT NULL").fetchone()


def titles(console):
    return [alert["title"] for alert in console.alerts()]


def test_usage_is_sampled_from_the_kubelets(console):
    cpu, cores, memory, allocatable_memory = eventually(lambda: usage_sample(console), 180)
    assert 0 < cpu <= 2 * cores
    assert 2**20 < memory <= 2 * allocatable_memory


def test_a_build_raises_only_its_releases_end_of_life(console, hook):
    assert eventually(lambda: hook.events, 120) == [("raised", "Cluster c runs a Kubernetes past its end of life")]
    assert titles(console) == []
    hook.requests.clear()


def test_a_stopped_kubelet_raises_one_alert(console, hook):
    console.host("c", "web-1").run(f"{PAUSE}; systemctl stop kubelet")
    assert eventually(lambda: hook.events, 180, lambda: titles(console)) == [("raised", NOT_READY)]
    assert titles(console) == [NOT_READY]


def test_the_alert_clears_when_the_kubelet_returns(console, hook):
    console.host("c", "web-1").run(f"{UNPAUSE}; systemctl start kubelet")
    eventually(lambda: hook.events[1:], 120, lambda: titles(console))
    console.until_nodes_ready("c", "control-1", "web-1")
    assert titles(console) == []
    assert hook.events == [("raised", NOT_READY), ("cleared", NOT_READY)]
    assert len(hook.requests) == 2


def test_the_outage_is_in_the_nodes_timeline(console):
    with console.database() as database:
        spans = database.execute("SELECT status FROM nodes_conditionspan WHERE type = 'Ready' ORDER BY id").fetchall()
    assert (None,) in spans
