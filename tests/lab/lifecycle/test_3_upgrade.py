import pytest

from tests.support.traffic import Writer, api_servers
from tests.support.upgrade import CLUSTER, NEW, kubelet_versions, plan, rollout_condition, until_rollout
from tests.support.waiting import eventually
from tests.support.workloads import assert_pods_reach_each_other, create_bare_pod
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.ordered]


@pytest.fixture(scope="module")
def blocked_plan(console, kubectl):
    """The upgrade's plan as it was while a pod with no controller ran."""
    create_bare_pod(kubectl, "early", "web-1")
    preview = plan(console, kubernetesVersion=NEW)
    kubectl("delete", "pod", "early")
    return preview


@pytest.fixture(scope="module")
def writer(console, kubectl):
    servers = api_servers(console)
    with Writer(kubectl, lambda: servers, pause=0.5) as running:
        yield running


def test_the_plan_takes_the_control_plane_first_and_then_one_node_at_a_time(blocked_plan):
    assert [step["nodes"] for step in blocked_plan["steps"]] == [["control-1"], ["control-1"], ["web-1"], ["web-2"]]


def test_the_plan_names_a_pod_that_would_block_a_drain(blocked_plan):
    assert [blocker["pod"] for blocker in blocked_plan["blockers"]] == ["default/early"]


def test_the_approval_of_an_outdated_plan_starts_nothing(console, blocked_plan):
    console.patch(CLUSTER, kubernetesVersion=NEW, approvedPlan=blocked_plan["digest"])
    until_rollout(console, "AwaitingApproval")
    assert console.get(f"{CLUSTER}snapshots/")["count"] == 0
    assert console.api.post(f"{CLUSTER}approve/", json={"digest": blocked_plan["digest"]}).status_code == 409


def test_an_approved_upgrade_verifies_a_snapshot_before_its_first_restart(console, blocked_plan, writer):
    assert blocked_plan["snapshotFirst"]
    digest = console.get(CLUSTER)["status"]["rollout"]["plan"]["digest"]
    assert console.api.post(f"{CLUSTER}approve/", json={"digest": digest}).status_code == 202
    eventually(lambda: "Restarting kube-apiserver" in rollout_condition(console)["message"], 120)
    [snapshot] = console.get(f"{CLUSTER}snapshots/")["items"]
    assert conditions(snapshot)["Verified"]["status"] == "True"
    assert "Read back" in console.log_text("c")


def test_the_upgrade_brings_every_node_to_the_new_version(console, kubectl):
    until_rollout(console, "UpToDate", 400)
    assert set(kubelet_versions(kubectl).values()) == {f"v{NEW}"}
    assert console.until_phase(CLUSTER, "Ready")["status"]["version"] == f"v{NEW}"


def test_the_upgrade_lost_no_acknowledged_write(writer):
    assert len(writer.written) > 10
    assert not writer.lost()


def test_the_drained_pods_serve_again(kubectl):
    assert_pods_reach_each_other(kubectl, ("web-1", "web-2"))
