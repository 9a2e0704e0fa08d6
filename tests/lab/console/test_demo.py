"""One demo cluster, shared by the tests that need a running one. They run in order."""

import base64
import ssl

import httpx2 as httpx
import pytest

from tests.support import machine
from tests.support.console import BUILD_SECONDS, Console, require_local_hosts
from tests.support.kubectl import Kubectl
from tests.support.waiting import eventually
from tests.support.watches import assert_watches_work
from tests.support.workloads import assert_pods_reach_each_other, deploy_web, web_pods
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts]
WORKERS = ("worker-1", "worker-2")
NODES = ("control-1", *WORKERS)


@pytest.fixture(scope="module")
def untouched():
    return machine.traces()


@pytest.fixture(scope="module")
def console(untouched):
    require_local_hosts()
    with Console() as shared:
        shared.start("demo", "--yes", seconds=BUILD_SECONDS)
        assert "The cluster demo is Ready" in shared.output
        yield shared


@pytest.fixture(scope="module")
def kubectl(console):
    client = console.kubectl("demo")
    deploy_web(client, 2)
    return client


def test_the_demo_ends_ready_with_its_whole_status(console):
    def is_settled():
        found = conditions(console.get("clusters/demo/"))
        states = {found.get(type, {}).get("status") for type in ("Reconciled", "ControllersReady", "DNSReady")}
        return {"BackedUp", "UpToDate"} <= found.keys() and states == {"True"}

    eventually(is_settled)
    cluster, nodes = console.get("clusters/demo/"), console.nodes("demo")
    status = cluster["status"]
    assert {type: each["status"] for type, each in conditions(cluster).items()} == {
        **dict.fromkeys(
            ("Ready", "Provisioned", "SufficientDisk", "SufficientMemory", "NoDiskPressure", "Reconciled"), "True"
        ),
        **dict.fromkeys(("CertificatesValid", "UpToDate", "ControllersReady", "DNSReady", "WorkersReady"), "True"),
        "BackedUp": "Unknown",
        "Updating": "False",
    }
    assert status["apiEndpoint"] == f"https://{nodes['control-1']['status']['rkeNode']['address']}:6443"
    assert status["capacity"]["pods"] == status["allocatable"]["pods"] == "220"
    assert {step["state"] for step in status["steps"]} == {"Done"}
    roles = {name: node["status"]["rkeNode"]["role"] for name, node in nodes.items()}
    assert roles == {"control-1": ["etcd", "controlplane"], "worker-1": ["worker"], "worker-2": ["worker"]}
    for node in nodes.values():
        assert [(each["type"], each["status"]) for each in node["status"]["conditions"][:5]] == [
            (type, "True") for type in ("Initialized", "Provisioned", "Saved", "Registered", "Ready")
        ]

    def healthy():
        components = console.get("clusters/demo/")["status"]["componentStatuses"]["items"]
        return {each["metadata"]["name"] for each in components if each["conditions"][0]["status"] == "True"}

    eventually(lambda: healthy() == {"etcd-0", "scheduler", "controller-manager"})
    assert Kubectl(console.home / "demo.kubeconfig").can_list_nodes()


def test_a_deployment_a_service_by_name_logs_and_exec(kubectl):
    assert_pods_reach_each_other(kubectl, WORKERS)
    first, second = web_pods(kubectl).values()
    assert f"{first['status']['podIP']}]" in kubectl("logs", second["metadata"]["name"])


def test_a_watch_that_names_no_version_works(kubectl):
    assert_watches_work(kubectl)


def test_defaults_are_secure(console, kubectl):
    assert "system:masters" not in kubectl("auth", "whoami")
    assert "moorage:admin:" in kubectl("auth", "whoami")
    trust = ssl.create_default_context(cadata=console.get("clusters/demo/")["status"]["caCert"])
    address = console.nodes("demo")["control-1"]["status"]["rkeNode"]["address"]
    with httpx.Client(verify=trust, trust_env=False) as anonymous:
        assert [anonymous.get(f"https://{address}:{route}").status_code for route in ("6443/api", "10250/pods")] == [
            401,
            401,
        ]
    with httpx.Client(verify=False, trust_env=False) as anonymous, pytest.raises(httpx.TransportError):
        anonymous.get(f"https://{address}:2379/version")

    as_node = ("--as=system:node:worker-1", "--as-group=system:nodes")
    assert "is not allowed to" in kubectl.attempt(*as_node, "label", "node", "worker-1", "kubernetes.io/role=a").stderr
    kubectl("create", "secret", "generic", "at-rest", "--from-literal=word=plain-to-see")
    kubectl("create", "configmap", "in-the-clear", "--from-literal=word=not-a-secret")
    on_disk = console.host("demo", "control-1").run("grep -raohE 'plain-to-see|not-a-secret' /var/lib/etcd")
    assert set(on_disk.split()) == {"not-a-secret"}
    assert base64.b64decode(kubectl.get("secret", "at-rest")["data"]["word"]) == b"plain-to-see"
    assert console.host("demo", "worker-1").run("ip route show default; find /etc/moorage -type f -perm /077") == ""


def test_a_disabled_user_loses_their_kubeconfig_for_good(console):
    console.create("users/", "second", superuser=True)
    api = console.client("second")
    theirs = console.kubectl("demo", api)
    assert theirs.can_list_nodes()
    console.patch("users/second/", enabled=False)
    eventually(lambda: not theirs.can_list_nodes())
    console.patch("users/second/", enabled=True)
    eventually(lambda: console.api.get("clusters/demo/accessgrants/second/").status_code == 404)
    assert console.kubectl("demo", api).can_list_nodes()
    assert not theirs.can_list_nodes()


def test_a_node_deleted_with_kubectl_registers_again_with_its_role(console, kubectl):
    kubectl("delete", "node", "control-1")
    eventually(lambda: "control-1" in kubectl("get", "nodes", "--selector=node-role.kubernetes.io/etcd"))
    console.until_nodes_ready("demo", *NODES)


def test_the_cluster_keeps_serving_while_the_console_is_down(console, kubectl):
    console.stop()
    kubectl("delete", "pods", "--selector=app=web")
    assert_pods_reach_each_other(kubectl, WORKERS)
    kubectl("label", "node", "worker-1", "set=while-down")
    console.start()
    eventually(lambda: "set" in console.nodes("demo")["worker-1"]["status"]["nodeLabels"])


def test_hosts_that_lose_power_rejoin_when_started_again(console, kubectl):
    def boot_ids():
        return {node["status"]["nodeInfo"]["bootID"] for node in kubectl.get("nodes")["items"]}

    before = boot_ids()
    console.host("demo", "worker-2").lose_power()
    console.api.post("clusters/demo/nodes/control-1/poweroff/").raise_for_status()
    console.until_phase("clusters/demo/", "Unavailable")
    assert console.node_phases("demo")["control-1"] == "PoweredOff"
    for name in ("control-1", "worker-2"):
        console.api.post(f"clusters/demo/nodes/{name}/poweron/").raise_for_status()
    console.until_nodes_ready("demo", *NODES)
    eventually(lambda: len(boot_ids() - before) == 2)
    assert_pods_reach_each_other(kubectl, WORKERS)


def test_clean_removes_everything_with_the_console_down(console, untouched):
    console.stop()
    cleaned = console.run("demo", "--clean")
    assert cleaned.returncode == 0, cleaned.stderr
    assert console.host_folders() == []
    eventually(lambda: not machine.added_since(untouched), 20, lambda: machine.added_since(untouched))
    console.start()
    assert console.get("clusters/")["count"] == 0
    assert console.api.get("nodetemplates/demo-hosts/").status_code == 404
