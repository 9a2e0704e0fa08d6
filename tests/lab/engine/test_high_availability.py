"""A cluster with three control planes is upgraded under load, loses one of them, and then loses them all."""

import base64

import pytest

from tests.support import upgrade
from tests.support.console import Console
from tests.support.etcd import voters
from tests.support.upgrade import (
    CLUSTER,
    CONTROLS,
    NEW,
    OLD,
    WORKERS,
    kubelet_versions,
    plan,
    rollout_condition,
    until_rollout,
)
from tests.support.waiting import eventually
from tests.support.workloads import assert_pods_reach_each_other, create_bare_pod, deploy_web
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]


@pytest.fixture(scope="module")
def console():
    with Console() as shared:
        yield shared


@pytest.fixture(scope="module", autouse=True)
def kubectl(console):
    return upgrade.build(console)


@pytest.fixture(scope="class")
def clients(console, kubectl):
    with upgrade.traffic(console, kubectl, pause=0.3) as running:
        yield running


def until_doing(console, action, seconds):
    eventually(lambda: action in rollout_condition(console)["message"], seconds, lambda: rollout_condition(console))


def not_ready_events(console):
    return [event for event in console.get("events/?search=web-")["items"] if event["spec"]["reason"] == "NotReady"]


def test_the_plan_takes_one_control_plane_at_a_time_and_the_workers_last(console):
    steps = plan(console, kubernetesVersion=NEW)["steps"]
    assert [step["nodes"] for step in steps] == [[name] for name in (*CONTROLS, *CONTROLS, *WORKERS)]


@pytest.mark.usefixtures("clients")
class TestUpgradeUnderLoad:
    def test_it_goes_on_after_the_worker_is_killed_during_a_restart(self, console, kubectl):
        kubectl("cordon", "web-3")
        console.patch(CLUSTER, kubernetesVersion=NEW, approvedPlan=plan(console, kubernetesVersion=NEW)["digest"])
        until_doing(console, "Restarting kube-apiserver", 120)
        console.kill_worker()
        eventually(
            lambda: len(console.get(CLUSTER)["status"]["rollout"]["done"]) >= 3, 400, lambda: rollout_condition(console)
        )

    def test_a_pause_holds_it_between_two_steps(self, console, kubectl):
        assert console.api.post(f"{CLUSTER}pause/").status_code == 202
        assert len(until_rollout(console, "Paused")["rollout"]["done"]) <= 4
        assert {kubelet_versions(kubectl)[name] for name in WORKERS} == {f"v{OLD}"}

    def test_a_new_blocker_needs_a_new_approval(self, console, kubectl):
        create_bare_pod(kubectl, "late", "web-2")
        console.api.post(f"{CLUSTER}resume/")
        blockers = until_rollout(console, "AwaitingApproval", 200)["rollout"]["plan"]["blockers"]
        assert blockers[0]["pod"] == "default/late"
        kubectl("delete", "pod", "late")
        assert console.api.post(f"{CLUSTER}approve/").status_code == 202

    def test_it_finishes_after_the_worker_is_killed_during_a_drain(self, console, kubectl):
        until_doing(console, "Draining web-2", 400)
        console.kill_worker()
        until_rollout(console, "UpToDate", 400)
        assert set(kubelet_versions(kubectl).values()) == {f"v{NEW}"}
        assert console.until_phase(CLUSTER, "Ready")["status"]["version"] == f"v{NEW}"

    def test_it_lost_no_acknowledged_write(self, clients):
        writer, caller = clients
        print(f"Longest gaps: {writer.longest_gap:.1f} s for writes, {caller.longest_gap:.1f} s for the Service")
        assert len(writer.written) > 100
        assert not writer.lost()

    def test_only_the_node_that_the_user_cordoned_stays_cordoned(self, kubectl):
        nodes = kubectl.get("nodes")["items"]
        assert [node["metadata"]["name"] for node in nodes if node["spec"].get("unschedulable")] == ["web-3"]
        kubectl("uncordon", "web-3")


def test_the_cluster_keeps_serving_when_one_control_plane_loses_power(console, kubectl):
    """Each of the three workers connects to a different API server first, so one of them has to fail over."""

    def heartbeats():
        leases = kubectl.get("leases", "--namespace=kube-node-lease", *WORKERS)["items"]
        return {(lease["metadata"]["name"], lease["spec"]["renewTime"]) for lease in leases}

    kubectl("config", "use-context", f"c-{console.nodes('c')['control-2']['status']['rkeNode']['address']}")
    proxied = console.proxied(console.api, clusterName="c")
    assert proxied.can_list_nodes()  # so that the proxy holds a connection to the API server that goes down
    earlier_events = len(not_ready_events(console))

    console.host("c", "control-1").lose_power()
    eventually(proxied.can_list_nodes, 60)
    eventually(lambda: console.node_phases("c")["control-1"] == "PoweredOff", 200)
    before = heartbeats()
    eventually(lambda: not heartbeats() & before)
    assert [console.node_phases("c")[name] for name in WORKERS] == ["Ready"] * 3
    assert len(not_ready_events(console)) == earlier_events
    deploy_web(kubectl, 3, "after-loss")
    assert_pods_reach_each_other(proxied, WORKERS, "after-loss")
    assert console.get(CLUSTER)["status"]["phase"] == "Ready"


def test_a_snapshot_is_restored_onto_new_machines_after_every_control_plane_is_destroyed(console, kubectl):
    kubectl("create", "secret", "generic", "kept", "--from-literal=word=harbour")
    console.create(f"{CLUSTER}snapshots/", "last")
    console.until_phase(f"{CLUSTER}snapshots/last/", "Ready")
    kubectl("create", "configmap", "too-late")
    pods = {pod["metadata"]["uid"] for pod in kubectl.get("pods")["items"]}
    before = {name: console.nodes("c")[name]["metadata"]["uid"] for name in CONTROLS}
    for folder in [console.host("c", name).folder for name in CONTROLS]:
        console.hostctl("remove", name=folder.name)

    assert console.api.post(f"{CLUSTER}snapshots/last/restore/", json={"lostNodes": CONTROLS}).status_code == 202

    def is_rebuilt():
        assert "Traceback" not in console.output, console.output
        nodes = console.nodes("c").values()
        are_new = not {node["metadata"]["uid"] for node in nodes} & set(before.values())
        return are_new and [node["status"]["phase"] for node in nodes] == ["Ready"] * 6

    eventually(is_rebuilt, 600, lambda: (console.node_phases("c"), console.get(CLUSTER)["status"]["conditions"]))
    assert conditions(console.until_phase(CLUSTER, "Ready"))["Restored"]["status"] == "True"
    kubectl, controls = console.kubectl("c"), sorted(set(console.nodes("c")) - set(WORKERS))
    assert base64.b64decode(kubectl.get("secret", "kept")["data"]["word"]) == b"harbour"
    assert "NotFound" in kubectl.refusal("get", "configmap", "too-late")
    assert voters(console.host("c", controls[0])) == controls
    assert set(kubelet_versions(kubectl)) == set(console.nodes("c"))
    assert pods == {pod["metadata"]["uid"] for pod in kubectl.get("pods")["items"]}
    kubectl("scale", "deployment/web", "--replicas=4")
    kubectl("rollout", "status", "deployment/web", "--timeout=180s")
