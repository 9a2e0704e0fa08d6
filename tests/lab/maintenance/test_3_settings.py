"""Settings, snapshots, certificates and custody. The tests follow each other on one cluster."""

import base64
import json
import socket
import ssl
import time

import httpx2 as httpx
import pytest
from cryptography import x509

from clusters.pki import certificates
from nodes.binaries.images import write_image
from tests.support import oci
from tests.support.console import CONTROL, Console, require_local_hosts
from tests.support.kubectl import program
from tests.support.traffic import Writer, api_servers
from tests.support.upgrade import CLUSTER, carry_out, plan, standing, until_standing
from tests.support.waiting import eventually, free_port
from tests.support.workloads import assert_pods_reach_each_other, deploy_web
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
UNITS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "containerd")
PASSPHRASE = "a long way from shore"


@pytest.fixture(scope="module")
def console():
    require_local_hosts()
    with Console() as shared:
        shared.environment["MOORAGE_TLS_PORT"] = str(free_port())
        shared.start().add_cluster("c", {"control": CONTROL, "web": {}})
        shared.until_nodes_ready("c", "control-1", "web-1")
        yield shared
        assert "Traceback" not in shared.output


def starts(console):
    script = f"for unit in {' '.join(UNITS)}; do echo $unit $(systemctl show --value -p InvocationID $unit); done"
    return {
        (name, *line.split())
        for name in ("control-1", "web-1")
        for line in console.host("c", name).run(script).splitlines()
    }


def restarted(console, before):
    return {each[:2] for each in starts(console) - before}


def served(address, port):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(socket.create_connection((address, port), 5)) as connection:
        return x509.load_der_x509_certificate(connection.getpeercert(binary_form=True))


def serials(console):
    return {(each["node"], each["name"]): each["serial"] for each in console.get(f"{CLUSTER}certificates/")["items"]}


def until_condition(console, type, status, seconds=120):
    def found():
        return conditions(console.get(CLUSTER)).get(type, {})

    eventually(lambda: found().get("status") == status, seconds, lambda: (found(), console.log_text("c")[-3000:]))
    return found()


def test_settings_wait_for_approval_and_restart_only_their_units(console):
    before, control = starts(console), console.host("c", "control-1")
    services = {"kubeAPI": {"sans": ["API.example.org"]}, "kubeproxy": {"extraEnv": ['NOTE=50% "of" $HOME']}}
    console.patch(CLUSTER, rkeConfig={"services": services})
    asked = until_standing(console, "AwaitingApproval")["rollout"]["plan"]
    assert [(step["nodes"], step["restart"], step["drain"]) for step in asked["steps"]] == [
        (["control-1"], ["kube-apiserver"], []),
        (["control-1"], ["kube-proxy"], []),
        (["web-1"], ["kube-proxy"], []),
    ]
    assert starts(console) == before

    console.api.post(f"{CLUSTER}approve/", json={"digest": asked["digest"]}).raise_for_status()
    until_standing(console, "UpToDate", 200)
    # These end by themselves when their only API server is away for longer than their lease.
    elected = {("control-1", "kube-scheduler"), ("control-1", "kube-controller-manager")}
    assert restarted(console, before) - elected == {
        ("control-1", "kube-apiserver"),
        ("control-1", "kube-proxy"),
        ("web-1", "kube-proxy"),
    }
    names = served(api_servers(console)[0], 6443).extensions.get_extension_for_class(x509.SubjectAlternativeName)
    assert "api.example.org" in names.value.get_values_for_type(x509.DNSName)
    assert 'NOTE=50% "of" $HOME' in control.run("cat /proc/$(systemctl show --value -p MainPID kube-proxy)/environ")

    console.kubectl("c")("create", "secret", "generic", "audited", "--from-literal=word=unsaid")
    log = control.run("cat /var/log/moorage/audit.log")
    assert '"name":"audited"' in log and base64.b64encode(b"unsaid").decode() not in log


@pytest.mark.parametrize("service", ["kubeAPI", "kubelet"])
def test_a_node_that_fails_gets_its_old_setup_back_and_stops_the_plan(console, service):
    before, bad = starts(console), {"services": {service: {"extraArgs": {"no-such-flag": True}}}}
    console.patch(CLUSTER, rkeConfig=bad, approvedPlan=plan(console, rkeConfig=bad)["digest"])
    assert "unknown flag: --no-such-flag" in until_standing(console, "Stopped", 200)["rollout"]["failure"]
    eventually(lambda: conditions(console.get(CLUSTER))["Reconciled"]["status"] == "True", 120)
    assert console.node_phases("c")["control-1"] != "Failed", console.log_text("c")[-3000:]
    console.until_nodes_ready("c", "control-1", "web-1")
    assert "no-such-flag" not in console.host("c", "control-1").run("systemctl cat kube-apiserver kubelet")
    assert {name for name, _ in restarted(console, before)} == {"control-1"}

    console.patch(CLUSTER, rkeConfig={"services": {service: {"extraArgs": None}}})
    eventually(lambda: standing(console)["reason"] == "UpToDate")
    assert console.get(CLUSTER)["status"]["hold"] == ""


def test_a_private_registry_serves_a_components_image_a_chart_and_a_pod(console):
    oci.require_registry()
    console.create("projects/", "ops", clusters={"c": {}})
    path, charts = (
        console.until_phase(
            f"projects/ops/{kind}/{console.create(f'projects/ops/{kind}/', name)['metadata']['name']}/", "Available"
        )["status"]["path"]
        for kind, name in (("imagenamespaces", "images"), ("chartgroups", "charts"))
    )
    registry, token = path.partition("/")[0], console.run("token", "admin").stdout.strip()
    station = oci.Workstation(console.folder, httpx.get(f"{console.url}/ca.crt", trust_env=False).text, registry, token)
    write_image(
        station.folder / "image.tar",
        "image:1",
        {"usr/local/bin/kube-scheduler": program("kube-scheduler").read_bytes()},
        [],
    )
    oci.output(station.crane("push", "image.tar", f"{path}/scheduler:1"))
    (station.folder / "web.tar").write_bytes(
        base64.b64decode(console.host("c", "web-1").run("base64 /usr/share/local-host/web.tar"))
    )
    oci.output(station.crane("push", "web.tar", f"{path}/app:base"))
    oci.output(station.crane("mutate", f"{path}/app:base", "--env", "FROM=the registry", "--tag", f"{path}/app:1"))
    labels = {"app": "shop"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "{{ .Values.image }}"}]}}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "shop"},
        "spec": {"selector": {"matchLabels": labels}, "template": pod},
    }
    oci.output(
        station.helm(
            "push", station.package("shop", "1.0.0", json.dumps(deployment)), f"oci://{charts.removeprefix('oci://')}"
        )
    )

    logins = [{"url": registry, "user": "admin", "password": token}]
    carry_out(
        console,
        300,
        rkeConfig={"privateRegistries": logins, "services": {"scheduler": {"image": f"{path}/scheduler:1"}}},
    )
    assert "/opt/moorage/image-" in console.host("c", "control-1").run("systemctl cat kube-scheduler")
    chart = f"oci://{charts.removeprefix('oci://')}/shop"
    console.create(f"{CLUSTER}addons/", "shop", chart=chart, version="1.0.0", values=f"image: {path}/app:1")
    assert console.until_phase(f"{CLUSTER}addons/shop/", "Ready")["status"]["workloads"][0]["ready"] == 1
    assert token not in console.database_dump() + console.output + json.dumps(console.get(CLUSTER))
    console.delete(f"{CLUSTER}addons/shop/")
    assert not console.kubectl("c").get("deployments", "-n", "shop")["items"]


def test_c3_a_damaged_snapshot_is_refused_and_a_sound_one_restores_in_place(console):
    kubectl, route = console.kubectl("c"), f"{CLUSTER}snapshots/s/"
    kubectl("create", "configmap", "before")
    for name, maker in (("moorage-access-revoked", "moorage"), ("moorage-access-theirs", "someone")):
        kubectl("create", "clusterrolebinding", name, "--clusterrole=view", "--user=kim", f"--field-manager={maker}")
    console.create(f"{CLUSTER}snapshots/", "s")
    status = console.until_phase(route, "Ready")["status"]
    assert status["counts"]["nodes"] == 2 and status["objectCount"] > 100
    assert until_condition(console, "BackedUp", "True")
    kubectl("create", "configmap", "after")
    kubectl("label", "node", "web-1", "since=later")

    file, before = console.home / "backups" / status["file"], starts(console)
    sound = file.read_bytes()
    for content, words in (
        (None, "is missing"),
        (sound[:-100], "bytes of"),
        (sound[:-1] + bytes([sound[-1] ^ 1]), "was altered"),
    ):
        file.write_bytes(content) if content else file.unlink()
        assert console.api.post(f"{route}restore/").status_code == 202
        assert words in until_condition(console, "Restored", "False")["message"]
    assert starts(console) == before
    assert until_condition(console, "BackedUp", "False")["reason"] == "BackupFailed"

    file.write_bytes(sound)
    console.api.post(f"{route}retry/")
    assert console.api.post(f"{route}restore/").status_code == 202
    until_condition(console, "Restored", "True", 300)
    console.until_nodes_ready("c", "control-1", "web-1")
    assert {"before", "after"} & set(kubectl("get", "configmaps").split()) == {"before"}
    assert "NotFound" in kubectl.refusal("get", "clusterrolebinding", "moorage-access-revoked")
    assert kubectl.get("clusterrolebinding", "moorage-access-theirs")["subjects"][0]["name"] == "kim"
    eventually(lambda: "since" not in json.dumps(console.nodes("c")["web-1"]).replace("sinceTime", ""))
    assert "Restarted kube-system/coredns" in console.log_text("c")
    deploy_web(kubectl, 1)
    assert_pods_reach_each_other(kubectl, ["web-1"])


def test_a_rotation_restarts_nothing_and_fails_no_write(console):
    before, units, address = serials(console), starts(console), api_servers(console)[0]
    assert before["control-1", "kube-apiserver"] == f"{served(address, 6443).serial_number:x}"
    with Writer(console.kubectl("c"), lambda: [address]) as writer:
        assert console.api.post(f"{CLUSTER}rotatecertificates/").status_code == 202
        unchanged = {("", f"{name}-ca") for name in ("kubernetes", "etcd", "front-proxy")}
        eventually(
            lambda: {key for key, _ in serials(console).items() & before.items()} == unchanged,
            120,
            lambda: serials(console),
        )
        time.sleep(2)
    assert (writer.failures, writer.lost(), restarted(console, units)) == (0, set(), set())
    assert serials(console)["control-1", "kube-apiserver"] == f"{served(address, 6443).serial_number:x}"


def test_c5_expired_certificates_are_named_and_can_be_rotated(console):
    console.patch(CLUSTER, rkeConfig={"renewCertificates": False})
    control, web, pem = console.host("c", "control-1"), console.host("c", "web-1"), "/etc/moorage/pki"
    authority = certificates.KeyPair(
        certificate=control.run(f"cat {pem}/kubernetes-ca.crt"), key=control.run(f"cat {pem}/kubernetes-ca.key")
    )

    def age(host, unit, request):
        pair = certificates.issue(authority, request)
        host.write(f"{pem}/{unit}.key", pair.key)
        host.write(f"{pem}/{unit}.crt", pair.certificate)
        host.run(f"systemctl restart {unit}")

    age(web, "kubelet", certificates.Request("system:node:web-1", "system:nodes", names=("localhost",), days=3))
    console.api.post(f"{CLUSTER}readcertificates/")
    assert "kubelet on web-1 expires on" in until_condition(console, "CertificatesValid", "False")["message"]

    age(control, "kube-apiserver", certificates.Request("kube-apiserver", names=(api_servers(console)[0],), days=0))
    assert conditions(console.until_phase(CLUSTER, "Unavailable"))["Ready"]["reason"] in (
        "UntrustedCertificate",
        "Unreachable",
    )
    console.api.post(f"{CLUSTER}readcertificates/")
    eventually(
        lambda: (
            "kube-apiserver on control-1 expired" in until_condition(console, "CertificatesValid", "False")["message"]
        )
    )

    console.api.post(f"{CLUSTER}rotatecertificates/")
    until_condition(console, "CertificatesValid", "True")
    console.until_nodes_ready("c", "control-1", "web-1")
    assert console.get("events/?search=kubelet on web-1")["count"]


def test_other_consoles_adopt_it_and_only_one_manages_it(console):
    console.patch(
        CLUSTER, rkeConfig={"privateRegistries": None, "services": {"scheduler": {"image": None}}}, approvedPlan="any"
    )
    eventually(lambda: console.get(CLUSTER)["status"]["rollout"], 60)
    until_standing(console, "UpToDate", 200)
    bundle = console.api.post(f"{CLUSTER}release/", json={"passphrase": PASSPHRASE}).json()["bundle"]
    assert console.get(CLUSTER)["status"]["phase"] == "Released"
    with Console() as second, Console() as third:
        given = {"bundle": bundle, "passphrase": PASSPHRASE}
        assert second.start().api.post("clusters/_adopt/", json=given).status_code == 201
        second.patch(f"{CLUSTER}nodepools/web/", quantity=2)
        second.until_nodes_ready("c", "control-1", "web-1", "web-2")
        assert console.get(CLUSTER)["status"]["phase"] == "Superseded"
        eventually(lambda: ("web-2", "kubelet") in serials(second))
        before = serials(second)
        second.api.post(f"{CLUSTER}rotatecertificates/").raise_for_status()
        eventually(lambda: len(serials(second).items() & before.items()) == 3, 120)

        assert console.api.patch(f"{CLUSTER}nodepools/web/", json={"spec": {"quantity": 0}}).status_code == 409
        assert console.api.delete(CLUSTER).status_code == 204
        assert len(console.host_folders()) == 3

        assert third.start().api.post("clusters/_adopt/", json=given).status_code == 409
        second.patch(CLUSTER, managementStrategy="pivoted", recoveryPassphrase=PASSPHRASE)
        until_condition(second, "StateCopied", "True")
        kubectl = second.kubectl("c")
        given = {"kubeconfig": kubectl.path.read_text(), "passphrase": PASSPHRASE}
        assert third.api.post("clusters/_adopt/", json=given).status_code == 201
        second.until_phase(CLUSTER, "Superseded")
        until_condition(third, "Managed", "True")
        third.until_nodes_ready("c", "control-1", "web-1", "web-2")
        assert not kubectl.can_list_nodes()
        assert standing(third)["status"] == "True"
        third.delete(CLUSTER)
        assert console.host_folders() == []
        assert "Traceback" not in second.output + third.output
