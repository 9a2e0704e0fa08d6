"""A cluster that another console built, and still manages, is taken over from its hosts."""

import pytest

from tests.support import takeover
from tests.support.console import ALL_ROLES, CONTROL, Console
from tests.support.foreign import ForeignHosts
from tests.support.takeover import TAKEOVER
from tests.support.upgrade import CLUSTER, until_rollout
from tests.support.workloads import assert_pods_reach_each_other

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
NODES = {"control-1": CONTROL, "control-2": ALL_ROLES, "control-3": ALL_ROLES}
WORKERS = ("control-2", "control-3")
SETTINGS = {
    "dns": {"hosts": {"wiki.corp.example": "192.0.2.7"}, "stubZones": {"corp.example": ["192.0.2.53"]}},
    "services": {
        "kubeAPI": {
            "extraArgs": {"token-auth-file": "/etc/moorage/files/kube-apiserver/tokens.csv"},
            "files": {"tokens.csv": "kims-token,kim,1"},
        },
        "kubelet": {"config": {"maxPods": 77}},
    },
}


@pytest.fixture(scope="module")
def hosts():
    with ForeignHosts() as lab:
        yield dict(zip(NODES, lab.boot(*NODES), strict=True))


@pytest.fixture(scope="module")
def first(hosts):
    with Console(MOORAGE_LOCAL_NETWORK="10.214.0.0/16") as other:
        other.start().create("clusters/", "c", rkeConfig=SETTINGS)
        for name, host in hosts.items():
            login = {"address": host.address, "user": "moorage", "sshKey": host.key}
            other.create(f"{CLUSTER}nodes/", name, customConfig=login, **NODES[name])
        other.until_nodes_ready("c", *NODES)
        yield other


@pytest.fixture(scope="module")
def kubectl(first):
    client = first.kubectl("c")
    takeover.deploy_application(client, len(WORKERS))
    return client


@pytest.fixture(scope="module")
def console(kubectl):
    with Console(MOORAGE_LOCAL_NETWORK="10.215.0.0/16") as shared:
        takeover.import_cluster(shared.start(), kubectl)
        yield shared
        assert "Traceback" not in shared.output


def test_its_settings_are_read_back_from_its_hosts(console, first, hosts):
    report = takeover.inspect(console, hosts.values(), releaseSource="")["report"]
    assert (report["origin"], report["blockers"]) == ("Moorage", [])
    found, built = report["rkeConfig"], first.get(CLUSTER)["spec"]["rkeConfig"]
    assert (found["dns"], found["networkPlugin"]) == (built["dns"], "vxlan")
    assert found["services"]["kubeAPI"]["extraArgs"] == built["services"]["kubeAPI"]["extraArgs"]
    assert found["services"]["kubelet"]["config"] == {"maxPods": 77}


def test_an_approval_must_heed_the_warning(console):
    refused = console.api.post(f"{TAKEOVER}approve/")
    assert refused.status_code == 400 and "fences it out" in refused.text


def test_the_other_console_is_fenced_out_and_can_come_back_after_a_rollback(console, first, kubectl, hosts):
    marks = [host.run("cat /etc/moorage/owner") for host in hosts.values()]
    takeover.post(console, "approve/", fence=True)
    first.until_phase(CLUSTER, "Superseded")
    takeover.until_step(console, "control-2")
    takeover.post(console, "rollback/")
    takeover.until(console, "RolledBack")
    assert [host.run("cat /etc/moorage/owner") for host in hosts.values()] == marks
    first.api.post(f"{CLUSTER}reclaim/", json={"force": True}).raise_for_status()
    first.until_phase(CLUSTER, "Ready")
    first.create(f"{CLUSTER}snapshots/", "s")
    first.until_phase(f"{CLUSTER}snapshots/s/", "Ready")


def test_it_ends_ready_with_its_data(console, first, kubectl, hosts):
    running = takeover.containers(kubectl)
    assert takeover.inspect(console, hosts.values())["report"]["blockers"] == []
    takeover.post(console, "approve/", fence=True)
    first.until_phase(CLUSTER, "Superseded")
    first.stop()
    takeover.until(console, "Converted")
    takeover.finish(console, *NODES)
    assert takeover.has_its_secret(kubectl) and takeover.containers(kubectl) == running
    assert_pods_reach_each_other(kubectl, WORKERS)
    until_rollout(console, "UpToDate")


def test_it_is_backed_up_with_its_new_authorities(console):
    console.create(f"{CLUSTER}snapshots/", "s")
    console.until_phase(f"{CLUSTER}snapshots/s/", "Ready")
    assert console.until_phase("etcdclusters/c/", "Ready")
