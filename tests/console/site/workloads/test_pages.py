"""Workloads, endpoints and apps, in a whole console on a real API server. Its nodes have no kubelet."""

import json
import re

import pytest
from httpx2.websockets import WebSocketUpgradeError

from tests.support import oci
from tests.support.waiting import eventually

pytestmark = pytest.mark.lab
SHOP, MARKUP = "/projects/shop/namespaces/shop/", "<img src=x onerror=alert(1)>"
HTMX = {"HX-Request": "true"}


@pytest.fixture(scope="module")
def people(site):
    site.console.create("users/", "ada", administrator=True)
    for namespace in ("shop", "vault"):
        site.admin("-n", namespace, "create", "deployment", f"{namespace}-web", "--image=web:1")
        eventually(lambda: site.admin.get("-n", namespace, "pods")["items"])  # noqa: B023
    return {name: site.pages(name) for name in ("ada", "mel", "vic")}


def text(client, url):
    answer = client.get(url)
    assert answer.status_code == 200, url
    return answer.text


def pod_in(site, namespace):
    return site.admin.get("-n", namespace, "pods")["items"][0]["metadata"]["name"]


def set_status(site, *target, **status):
    site.admin("patch", *target, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status}))


def add_node(site, name, *addresses, **spec):
    site.admin.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec})
    listed = [{"type": type, "address": address} for type, address in addresses]
    set_status(site, "node", name, addresses=listed, conditions=[{"type": "Ready", "status": "True"}])


def test_users_see_only_the_workloads_within_their_rights(site, people):
    everything = text(people["ada"], "/clusters/far/workloads/")
    assert "shop-web" in everything and "vault-web" in everything
    for name in ("mel", "vic"):
        for view in ("workloads", "pods", "events"):
            own = text(people[name], f"{SHOP}workloads/?show={view}&namespace=vault")
            assert "shop-web" in own and "vault-web" not in own
        assert ("Restart shop-web" in text(people[name], f"{SHOP}workloads/")) == (name == "mel")
        assert people[name].get("/clusters/far/workloads/").status_code == 404
        assert people[name].get(f"{SHOP}resources/pods/vault/{pod_in(site, 'vault')}/").status_code == 404
    assert not [each for each in site.admin("get", "clusterrolebindings", "-o", "name").split() if "moorage" in each]


def test_a_bad_filter_is_explained(people):
    page = "/clusters/far/workloads/?show=pods&"
    assert "unable to parse requirement" in text(people["ada"], f"{page}labelSelector=a in")
    assert "is not the name of a namespace" in text(people["ada"], f"{page}namespace=../secrets")
    assert "Nothing matches" in text(people["ada"], f"{page}search=nothing")


def test_text_from_a_cluster_is_escaped(site, people):
    name = pod_in(site, "shop")
    waiting = {"name": "web", "image": "x", "imageID": "", "ready": False, "restartCount": 0}
    waiting["state"] = {"waiting": {"reason": MARKUP, "message": MARKUP}}
    set_status(site, "-n", "shop", "pod", name, containerStatuses=[waiting])
    about = {"kind": "Pod", "namespace": "shop", "name": name, "uid": site.uid("-n", "shop", "pod", name)}
    event = {"metadata": {"name": "odd", "namespace": "shop"}, "involvedObject": about, "message": MARKUP}
    site.admin.create({"apiVersion": "v1", "kind": "Event", **event})
    of_pod = (f"resources/pods/shop/{name}/{tab}" for tab in ("", "log/", "yaml/"))
    for below in ("workloads/?show=pods", "workloads/?show=events", "resources/pods/", "resources/events/", *of_pod):
        page = text(people["vic"], f"{SHOP}{below}")
        assert MARKUP not in page and "&lt;img src=x" in page, below


def test_a_member_scales_and_restarts_and_a_viewer_cannot(site, people):
    def spec():
        return site.admin.get("-n", "shop", "deployment", "shop-web")["spec"]

    route = f"{SHOP}resources/deployments.apps/shop/shop-web/"
    for action in ("scale", "restart"):
        assert "You are a viewer" in people["vic"].post(f"{route}{action}/", data={"replicas": 5}, headers=HTMX).text
    for wrong in ("", "-1", "1.5", "10001"):
        assert "whole number" in people["mel"].post(f"{route}scale/", data={"replicas": wrong}, headers=HTMX).text
    assert spec()["replicas"] == 1 and "annotations" not in spec()["template"]["metadata"]
    for action in ("scale", "restart"):
        assert people["mel"].post(f"{route}{action}/", data={"replicas": " 2 "}, headers=HTMX).status_code == 204
    assert (
        spec()["replicas"] == 2 and "kubectl.kubernetes.io/restartedAt" in spec()["template"]["metadata"]["annotations"]
    )
    assert "Scaled the Deployment shop/shop-web to 2" in text(people["vic"], f"{SHOP}events/")


def test_a_pods_sockets_check_rights_and_origin(site, people):
    def end(name, namespace, stream, origin=site.console.url):
        cluster = site.console.get("clusters/far/")["metadata"]["uid"]
        url = f"/live/pods/{cluster}/{namespace}/{pod_in(site, namespace)}/{stream}/"
        with (people[name] if name else site.mel).websocket(
            site.console.url + url, headers={"Origin": origin}
        ) as socket:
            return socket.receive_text(30)

    assert "does not have a host assigned" in end("mel", "shop", "terminal")
    assert "You are a viewer" in end("vic", "shop", "terminal")
    assert "none of your projects" in end("mel", "vault", "log")
    assert "not open to you" in end("", "shop", "log")
    with pytest.raises(WebSocketUpgradeError):
        end("mel", "shop", "terminal", origin="http://127.0.0.1:30080")


def test_endpoints_follow_the_cluster(site, people):
    def urls(route="clusters/far/publicendpoints/", client=site.console.api):
        return sorted(url for each in client.get(route).json()["items"] for url in each["urls"])

    def become(*expected):
        eventually(lambda: urls() == sorted(expected), what=urls)

    add_node(
        site,
        "control",
        ("InternalIP", "192.0.2.1"),
        taints=[{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}],
    )
    add_node(site, "ten", ("InternalIP", "192.0.2.10"))
    add_node(site, "nine", ("InternalIP", "198.51.100.1"), ("ExternalIP", "192.0.2.9"))
    site.admin("-n", "shop", "create", "service", "nodeport", "front", "--tcp=80", "--node-port=30080")
    site.admin("-n", "vault", "create", "ingress", "safe", "--rule=bank.example.org/in=safe:80,tls")
    set_status(site, "-n", "vault", "ingress", "safe", loadBalancer={"ingress": [{"ip": "192.0.2.50"}]})
    container = {"name": "c", "image": "x", "ports": [{"containerPort": 80, "hostPort": 81}]}
    spec = {"nodeName": "ten", "containers": [container]}
    site.admin.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "direct"}, "spec": spec})
    set_status(site, "pod", "direct", phase="Running")
    become("http://192.0.2.9:30080/", "https://bank.example.org/in", "http://192.0.2.10:81/")

    [ingress] = site.console.get("clusters/far/publicendpoints/?type=ingress")["items"]
    assert (ingress["ingressName"], ingress["serviceName"], ingress["allNodes"]) == ("vault:safe", "vault:safe", False)
    assert urls(f"{SHOP[1:]}publicendpoints/", site.vic) == ["http://192.0.2.9:30080/"]
    for closed in ("clusters/far/", "projects/bank/namespaces/vault/"):
        assert site.mel.get(f"{closed}publicendpoints/").status_code == 404
    assert 'href="http://192.0.2.9:30080/"' in text(people["vic"], SHOP) and "bank.example" not in text(
        people["vic"], SHOP
    )
    on_node = re.findall(r'href="(http[^"]+)"', text(people["ada"], "/clusters/far/nodes/ten/"))
    assert sorted(on_node) == ["http://192.0.2.10:30080/", "http://192.0.2.10:81/"]
    assert "direct" in text(people["ada"], "/clusters/far/nodes/ten/workloads/")
    assert "direct" not in text(people["ada"], "/clusters/far/nodes/nine/workloads/")

    set_status(site, "node", "nine", conditions=[{"type": "Ready", "status": "False"}])
    site.admin("annotate", "node", "ten", "rke.cattle.io/external-ip=203.0.113.7")
    site.admin("-n", "vault", "delete", "ingress", "safe")
    become("http://203.0.113.7:30080/", "http://203.0.113.7:81/")
    site.admin("delete", "pod", "direct", "--wait=false")
    become("http://203.0.113.7:30080/")


class TestApps:
    GREETING = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: greeting%s}\n"
        "data: {text: '{{ .Values.text }} {{ .Chart.Version }}'}\n"
    )

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def charts(cls, site, tmp_path_factory):
        oci.require_registry()
        site.console.create("projects/shop/chartgroups/", "stock")
        path = site.console.until_phase("projects/shop/chartgroups/stock/", "Available")["status"]["path"]
        authority, token = site.mel.get(f"{site.console.url}/ca.crt").text, site.mel.headers["Authorization"].split()[1]
        machine = oci.Workstation(tmp_path_factory.mktemp("helm"), authority, path.partition("/")[0], token)
        for name, version, place in (
            ("hello", "1.0.0", ""),
            ("hello", "1.1.0+b", ""),
            ("thief", "1.0.0", ", namespace: vault"),
        ):
            oci.output(machine.helm("push", machine.package(name, version, cls.GREETING % place), f"oci://{path}"))

    def greeting(self, site):
        return site.admin.attempt("-n", "shop", "get", "configmap", "greeting", "-o", "jsonpath={.data.text}").stdout

    def test_a_chart_is_installed_upgraded_moved_and_uninstalled(self, site, people):
        assert "stock/hello 1.1.0+b" in text(people["mel"], "/projects/shop/apps/_new/")
        form = {"namespace_name": "shop", "source": "stock/hello 1.0.0", "values": "\ufefftext: hi\r\n"}
        assert (
            people["mel"].post("/projects/shop/apps/_new/", data=form).headers["Location"]
            == "/projects/shop/apps/hello/"
        )
        eventually(lambda: self.greeting(site) == "hi 1.0.0", what=lambda: site.status("projects/shop/apps/hello/"))
        site.console.patch("projects/shop/apps/hello/", version="1.1.0+b", secretValues="text: psst")
        eventually(lambda: self.greeting(site) == "psst 1.1.0+b")
        eventually(lambda: site.status("projects/shop/apps/hello/")["observedGeneration"] == 2)

        site.project("mall")
        for source, destination in (("shop", "mall"), ("mall", "shop")):
            site.console.create(f"projects/{source}/nsemigrations/", "go", namespace="shop", destination=destination)
            site.console.until_phase(f"projects/{source}/nsemigrations/go/", "Finished")
            assert site.status(f"projects/{destination}/apps/hello/")["phase"] == "Ready"
            assert site.console.get(f"projects/{source}/apps/")["items"] == []
        site.console.delete("projects/shop/apps/hello/")
        assert self.greeting(site) == ""

    @pytest.mark.parametrize(
        ("chart", "version", "cause"),
        [("thief", "1.0.0", "forbidden"), ("hello", "9.0.0", "holds no version 9.0.0")],
    )
    def test_a_failure_is_named_even_to_an_administrator(self, site, chart, version, cause):
        site.console.create(
            "projects/shop/apps/", "bad", namespace="shop", chartGroup="stock", chart=chart, version=version
        )
        assert cause in str(site.console.until_phase("projects/shop/apps/bad/", "Failed")["status"]["conditions"])
        assert not site.uid("-n", "vault", "configmap", "greeting")
        site.console.delete("projects/shop/apps/bad/")

    def test_another_projects_chart_group_looks_like_one_that_does_not_exist(self, site):
        site.console.create("projects/bank/chartgroups/", "private")
        spec = {"namespace": "vault", "chartGroup": "private", "chart": "../x", "version": "latest", "values": "- a"}
        errors = site.mel.post("projects/shop/apps/", json={"metadata": {"name": "a"}, "spec": spec}).json()["errors"]
        assert {each["field"] for each in errors} == {f"spec.{name}" for name in spec}
        assert "There is no chart group named 'private'." in {each["message"] for each in errors}


def test_the_console_stops_quietly_under_an_open_watch(site):
    with site.proxied(site.mel).running("get", "configmaps", "--watch", "--output=name") as watch:
        assert watch.stdout.readline()
        site.admin("-n", "shop", "create", "configmap", "last")
        assert "configmap/last\n" in iter(watch.stdout.readline, "")
        site.console.stop()
        assert watch.wait() >= 0
    assert "Traceback" not in site.console.output
