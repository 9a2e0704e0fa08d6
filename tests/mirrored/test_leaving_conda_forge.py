"""A cluster that release 0.1.0 built moves to a mirror, and from etcd 3.4 through 3.5 to 3.6, under writes."""

import json

import pytest

from tests.support.checks import check_after, not_passed
from tests.support.console import ALL_ROLES
from tests.support.first_release import built_by_first_release
from tests.support.health import PAUSE
from tests.support.traffic import Writer, api_servers
from tests.support.upgrade import CLUSTER, plan, until_rollout
from tests.support.waiting import eventually
from tests.support.workloads import assert_pods_reach_each_other, deploy_web, web_pods

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.ordered]
NODES = ("all-1", "all-2", "all-3")
ZONE = "corp.example:1053 {\n    hosts {\n        192.0.2.7 wiki.corp.example\n    }\n}\n"
ONLY_DNS = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "NetworkPolicy",
    "metadata": {"name": "only-dns-and-web"},
    "spec": {
        "podSelector": {},
        "policyTypes": ["Egress"],
        "egress": [{"ports": [{"port": 53, "protocol": "UDP"}, {"port": 8080}]}],
    },
}


def populate(console):
    console.build_cluster("c", {"all": {"quantity": 3, **ALL_ROLES}}, approvedPlan="any")
    kubectl = console.old_kubectl = console.kubectl("c")
    deploy_web(kubectl, 2)
    kubectl.create(ONLY_DNS)
    corefile = kubectl.get("-n", "kube-system", "configmap", "coredns")["data"]["Corefile"]
    kubectl(
        "-n", "kube-system", "patch", "configmap", "coredns", "-p", json.dumps({"data": {"Corefile": corefile + ZONE}})
    )


@pytest.fixture(scope="module")
def console(mirror, tmp_path_factory):
    with built_by_first_release(tmp_path_factory.mktemp("release"), populate, MOORAGE_AUTO_CHECK="true") as shared:
        mirror.add_to(shared)
        yield shared


def test_the_plan_goes_through_etcd_3_5_and_lists_the_policies(console):
    found = plan(console, rkeConfig={"releaseSource": "lab"})
    etcd = [(step["nodes"], step["etcdVersion"][:3]) for step in found["steps"] if step["part"] == "etcd"]
    assert etcd == [([name], version) for version in ("3.5", "3.6") for name in NODES]
    assert (found["snapshotFirst"], found["changesSource"]) == (True, True)
    assert found["networkPolicies"] == ["default/only-dns-and-web"]


def test_approving_any_plan_does_not_cover_it(console):
    console.patch(CLUSTER, rkeConfig={"releaseSource": "lab"})
    eventually(lambda: (console.get(CLUSTER)["status"]["rollout"] or {"plan": {}})["plan"].get("changesSource"))
    assert until_rollout(console, "AwaitingApproval")["rollout"]["done"] == []


def test_no_acknowledged_write_is_lost(console):
    kubectl, servers = console.old_kubectl, api_servers(console)
    with Writer(kubectl, lambda: servers, pause=0.25) as writer:
        console.api.post(f"{CLUSTER}approve/").raise_for_status()
        until_rollout(console, "UpToDate", 900)
    print(f"{len(writer.written)} writes, {writer.failures} refused, longest gap {writer.longest_gap:.1f} s")
    assert len(writer.written) > 100 and not writer.lost()
    eventually(
        lambda: {member["version"][:3] for member in console.get("etcdclusters/c/")["status"]["members"]} == {"3.6"}, 90
    )


def test_the_check_after_the_plan_passes_whole(console):
    assert not_passed(check_after(console, "plan")) == {}


def test_a_policy_that_allows_port_53_still_allows_dns_and_the_added_zone_is_kept(console):
    kubectl = console.old_kubectl
    assert_pods_reach_each_other(kubectl, web_pods(kubectl))
    pod = next(iter(web_pods(kubectl).values()))["metadata"]["name"]
    eventually(
        lambda: "192.0.2.7" in kubectl.attempt("exec", pod, "--", "nslookup", "-type=a", "wiki.corp.example.").stdout,
        120,
    )


def test_a_lost_quorum_is_not_read_as_silence(console):
    for name in NODES[1:]:
        console.host("c", name).run(f"{PAUSE}; systemctl stop etcd")
    console.api.post("etcdclusters/c/retry/")
    ready = console.until_condition("etcdclusters/c/", "Ready", "False")
    for name in NODES[1:]:
        console.host("c", name).run("systemctl start --no-block etcd")
    assert ready["reason"] == "NoQuorum"
    console.until_phase("etcdclusters/c/", "Ready")


def test_the_snapshot_of_etcd_3_4_restores_on_3_6(console):
    [before] = [
        each["metadata"]["name"]
        for each in console.get(f"{CLUSTER}snapshots/")["items"]
        if "before" in each["metadata"]["name"]
    ]
    console.until_nodes_ready("c", *NODES)
    console.api.post(f"{CLUSTER}snapshots/{before}/restore/").raise_for_status()
    console.until_condition(CLUSTER, "Restored", "True", 400)
    assert not_passed(check_after(console, "restore")) == {}
    eventually(lambda: len(console.get("etcdclusters/c/")["status"]["members"]) == 3, 200)
