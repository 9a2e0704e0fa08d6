"""A cluster from a mirror, on hosts that have no containerd, no iptables and no route out."""

import json
from contextlib import suppress

import httpx2 as httpx
import pytest

from tests.support.checks import check_after, not_passed, run_check
from tests.support.console import ALL_ROLES, Console
from tests.support.foreign import ForeignHosts
from tests.support.health import PAUSE, UNPAUSE, Operation
from tests.support.upgrade import CLUSTER, plan
from tests.support.waiting import eventually
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.ordered]
NODES = {"first": ALL_ROLES, "second": {"worker": True}}
CTR = "/opt/moorage/bin/ctr -n k8s.io"
MAKE_BARE = """
systemctl disable --now containerd local-images
dpkg --purge containerd runc
find /var/lib/containerd -mindepth 1 -delete
! command -v iptables
"""


@pytest.fixture(scope="module")
def hosts():
    with ForeignHosts() as lab:
        booted = dict(zip(NODES, lab.boot(*NODES), strict=True))
        for host in booted.values():
            host.run(MAKE_BARE)
            host.before = host.disk()
        yield booted


@pytest.fixture(scope="module")
def console(mirror, hosts):
    with Console(MOORAGE_RELEASES="", MOORAGE_AUTO_CHECK="true", MOORAGE_LOCAL_NETWORK="10.214.0.0/16") as shared:
        mirror.add_to(shared.start())
        shared.create("clusters/", "c", kubernetesVersion=mirror.version, rkeConfig={"releaseSource": "lab"})
        for name, host in hosts.items():
            login = {"address": host.address, "user": "moorage", "sshKey": host.key}
            shared.create(f"{CLUSTER}nodes/", name, customConfig=login, **NODES[name])
        shared.until_nodes_ready("c", *NODES)
        yield shared
        assert "Traceback" not in shared.output


@pytest.fixture(scope="module")
def kubectl(console):
    return console.kubectl("c")


@pytest.fixture(scope="module")
def busybox(hosts, console):
    """The default storage's helper image, which every worker gets."""

    def imported(host):
        return [name for name in host.run(f"{CTR} images list -q").split() if "busybox" in name]

    eventually(lambda: all(map(imported, hosts.values())))
    return imported(hosts["first"])[0]


def serve(kubectl, busybox, namespace, name, node):
    script = "mkdir -p /tmp/www; hostname > /tmp/www/index.html; exec httpd -f -p 8080 -h /tmp/www"
    spec = {"nodeName": node, "terminationGracePeriodSeconds": 0}
    overrides = f"--overrides={json.dumps({'spec': spec})}"
    kubectl("-n", namespace, "run", name, f"--image={busybox}", overrides, "--port=8080", "--", "sh", "-c", script)
    kubectl("-n", namespace, "wait", f"pod/{name}", "--for=condition=Ready", "--timeout=120s")
    return kubectl.get("-n", namespace, "pod", name)["status"]["podIP"]


def reaches(kubectl, namespace, pod, address):
    return not kubectl.attempt(
        "-n", namespace, "exec", pod, "--", "timeout", "3", "wget", "-qO-", f"{address}:8080"
    ).returncode


def test_the_check_after_the_build_passes_whole(console):
    assert not_passed(check_after(console, "build")) == {}
    assert conditions(console.get(CLUSTER))["Checked"]["status"] == "True"


def test_the_check_leaves_nothing(kubectl, hosts):
    assert "kube-check" not in kubectl("get", "namespaces")
    eventually(lambda: not kubectl.get("persistentvolumes")["items"])
    assert "moorage/check" not in hosts["first"].run(f"{CTR} images list -q")


def test_the_hosts_got_nothing_from_their_packages(hosts):
    for host in hosts.values():
        assert host.attempt("command -v containerd || command -v runc || command -v iptables").stdout == ""


def test_kubectl_top_answers(kubectl):
    assert [line.split()[0] for line in kubectl("top", "nodes", "--no-headers").splitlines()] == list(NODES)


def test_isolation_keeps_other_projects_out_until_it_is_turned_off(console, kubectl, busybox):
    for project in ("shop", "blog"):
        console.create("projects/", project, clusters={"c": {}}, networkIsolation=project == "shop")
        name = console.create(f"projects/{project}/namespaces/", project)["metadata"]["name"]
        console.until_phase(f"projects/{project}/namespaces/{name}/", "Available")
    assert console.until_condition("projects/shop/", "Isolated", "True")
    shop = serve(kubectl, busybox, "shop", "web", "first")
    for namespace, name, node in (("shop", "peer", "second"), ("blog", "near", "first"), ("blog", "far", "second")):
        serve(kubectl, busybox, namespace, name, node)
    eventually(lambda: reaches(kubectl, "shop", "peer", shop))
    assert not reaches(kubectl, "blog", "near", shop) and not reaches(kubectl, "blog", "far", shop)

    console.patch("projects/shop/", networkIsolation=False)
    eventually(lambda: reaches(kubectl, "blog", "near", shop) and reaches(kubectl, "blog", "far", shop))


def test_the_ingress_serves_a_page_of_an_isolated_project(console, kubectl, hosts):
    console.patch("projects/shop/", networkIsolation=True)
    shop = kubectl.get("-n", "shop", "pod", "web")["status"]["podIP"]
    eventually(lambda: not reaches(kubectl, "blog", "far", shop))
    kubectl("-n", "shop", "expose", "pod", "web", "--port=80", "--target-port=8080")
    kubectl("-n", "shop", "create", "ingress", "web", "--rule=shop.example/*=web:80")
    with httpx.Client(trust_env=False, headers={"Host": "shop.example"}, verify=False) as client:
        for url in (f"{scheme}://{host.address}/" for host in hosts.values() for scheme in ("http", "https")):
            eventually(lambda url=url: client.get(url).text == "web\n", 30, lambda url=url: url)


def test_isolation_and_the_ingress_come_back_after_a_flushed_ruleset(kubectl, hosts):
    shop = kubectl.get("-n", "shop", "pod", "web")["status"]["podIP"]
    hosts["first"].run("nft flush ruleset")
    eventually(lambda: not reaches(kubectl, "blog", "near", shop) and reaches(kubectl, "shop", "peer", shop), 60)
    with httpx.Client(trust_env=False, headers={"Host": "shop.example"}) as client:

        def is_served():
            with suppress(httpx.HTTPError):
                return client.get(f"http://{hosts['first'].address}/").text == "web\n"

        eventually(is_served, 60)


def test_a_new_pod_is_never_open_to_another_project(kubectl, busybox, hosts):
    """It gets the next address of its node, which another project's pod is calling all the while."""
    last = hosts["second"].run("cat /run/cni/leases/moorage/last_reserved_ip.0").strip()
    prefix, _, number = last.rpartition(".")
    expected = f"{prefix}.{int(number) + 1}"
    calls = (
        f"while [ ! -e /tmp/stop ]; do timeout 0.2 wget -qO- {expected}:8080 2>/dev/null; sleep 0.02; done; echo end"
    )
    with kubectl.running("-n", "blog", "exec", "far", "--", "sh", "-c", calls) as caller:
        assert serve(kubectl, busybox, "shop", "new", "second") == expected
        eventually(lambda: reaches(kubectl, "shop", "peer", expected))
        kubectl("-n", "blog", "exec", "far", "--", "touch", "/tmp/stop")
        assert caller.stdout.read() == "end\n"


def test_a_new_pods_first_connection_is_held_and_not_refused(kubectl, busybox):
    near = kubectl.get("-n", "blog", "pod", "near")["status"]["podIP"]
    kubectl("-n", "blog", "run", "once", f"--image={busybox}", "--restart=Never", "--", "wget", "-qO-", f"{near}:8080")
    phase = eventually(lambda: {kubectl.get("-n", "blog", "pod", "once")["status"]["phase"]} - {"Pending", "Running"})
    assert phase == {"Succeeded"}


def test_dns_has_pod_records_and_follows_a_hosts_resolvers(kubectl, hosts):
    def lookup(name):
        return kubectl.attempt("-n", "blog", "exec", "far", "--", "nslookup", "-type=a", f"{name}.").stdout

    assert "Address: 10.1.2.3" in lookup("10-1-2-3.blog.pod.cluster.local")
    first = hosts["first"]
    first.write("/tmp/Corefile", ".:53 {\n hosts {\n  192.0.2.9 outside.example\n }\n}\n")
    first.run(f"mkdir /tmp/dns; {CTR} images mount $({CTR} images list -q | grep coredns) /tmp/dns")
    first.run("cp /tmp/dns/coredns /tmp; umount /tmp/dns; systemd-run --unit=resolver /tmp/coredns -conf /tmp/Corefile")
    for host in hosts.values():
        host.write("/etc/resolv.conf", f"nameserver {first.address}\n")
    eventually(lambda: "192.0.2.9" in lookup("outside.example"), 90)
    first.run("systemctl stop resolver")
    for host in hosts.values():
        host.write("/etc/resolv.conf", "\n")


def test_the_check_names_a_stopped_policy_controller(console, hosts):
    hosts["second"].run(f"{PAUSE}; systemctl stop moorage-policy")
    result, message = run_check(console)["Pod network"]
    hosts["second"].run(f"{UNPAUSE}; systemctl start moorage-policy")
    assert result == "Failed" and "moorage-policy is not running on second" in message and "VXLAN" not in message


def test_the_defaults_work_after_all_keys_are_rotated(console, kubectl):
    rotation = Operation.planned(console, action="RotateKeys")
    rotation.post("approve")
    rotation.until("Done", 900)
    kubectl.path.write_text(console.kubectl("c").path.read_text())
    assert not_passed(check_after(console, "rotation")) == {}


def test_a_restore_is_checked_and_the_defaults_come_back(console, kubectl):
    console.create(f"{CLUSTER}snapshots/", "s")
    console.until_phase(f"{CLUSTER}snapshots/s/", "Ready")
    kubectl("create", "configmap", "after")
    console.api.post(f"{CLUSTER}snapshots/s/restore/").raise_for_status()
    console.until_condition(CLUSTER, "Restored", "True", 300)
    assert "after" not in kubectl("get", "configmaps")
    assert not_passed(check_after(console, "restore")) == {}


def test_an_add_on_of_its_name_replaces_a_default_until_it_is_deleted(console, kubectl):
    manifest = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "mine"}})
    console.create(f"{CLUSTER}addons/", "ingress", manifest=manifest)
    console.until_phase(f"{CLUSTER}addons/ingress/", "Ready")
    assert not kubectl.get("ingressclasses")["items"]
    assert console.get(CLUSTER)["status"]["defaults"]["ingress"]["state"] == "Replaced"
    console.delete(f"{CLUSTER}addons/ingress/")
    eventually(lambda: kubectl.get("ingressclasses")["items"])


def test_a_retry_brings_back_a_default_that_was_removed(console, kubectl):
    console.until_phase(CLUSTER, "Ready")
    kubectl("delete", "storageclasses", "--all")
    console.api.post(f"{CLUSTER}retry/").raise_for_status()
    eventually(lambda: kubectl.get("storageclasses")["items"])


def test_defaults_are_left_out_by_a_plan(console, kubectl, hosts):
    settings = {"defaults": {"metrics": False, "networkPolicy": False}}
    [step] = plan(console, rkeConfig=settings)["steps"]
    assert step["actions"][0] == "Stop enforcing NetworkPolicies"
    console.patch(CLUSTER, rkeConfig=settings)
    console.api.post(f"{CLUSTER}approve/").raise_for_status()
    eventually(lambda: console.get(CLUSTER)["status"]["defaults"]["metrics-server"]["state"] == "LeftOut")
    assert console.until_condition("projects/shop/", "Isolated", "False")
    assert "kube-router" not in hosts["second"].run("nft list tables")
    results = {name: result for name, (result, _) in not_passed(check_after(console, "plan")).items()}
    assert results == {"Metrics": "NotAvailable", "Network policy": "NotAvailable"}


def test_deleting_the_cluster_leaves_the_hosts_as_they_were(console, hosts):
    for project in ("shop", "blog"):
        [namespace] = console.get(f"projects/{project}/namespaces/")["items"]
        console.delete(f"projects/{project}/namespaces/{namespace['metadata']['name']}/")
        console.delete(f"projects/{project}/")
    console.delete(CLUSTER)
    for host in hosts.values():
        assert host.disk() ^ host.before == set()
        assert host.run("ls -A /var/lib/containerd; pgrep -l containerd || true") == ""
