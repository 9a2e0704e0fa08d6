import re

import pytest

from tests.support.waiting import eventually

from .helpers import ALL, CLUSTER, HERE, HTMX, SHOP, make, read, set_status, until

pytestmark = pytest.mark.lab


def test_a_workload_leads_to_what_it_owns_and_a_pod_back(site, shop, mel):
    shop("create", "deployment", "owner", "--image=web:1")
    [pod] = eventually(lambda: site.admin.get("-n", "shop", "pods", "-l", "app=owner")["items"])
    name, replica_set = pod["metadata"]["name"], pod["metadata"]["ownerReferences"][0]["name"]
    assert re.search(f"{replica_set} ReplicaSet .* {name} Pod", read(mel, f"{HERE}deployments.apps/shop/owner/owned/"))
    assert f'href="{HERE}replicasets.apps/shop/{replica_set}/"' in mel.get(f"{HERE}pods/shop/{name}/").text
    until(mel, f"{HERE}deployments.apps/shop/owner/", "ScalingReplicaSet")
    shop("run", "stray", "--image=web:1", "--labels=app=owner")
    assert name in (page := read(mel, f"{HERE}deployments.apps/shop/owner/")) and "stray" not in page
    shop("delete", "pod", "stray")  # the namespace's quota is small


def test_a_daemon_set_that_fits_no_node_says_so(site, mel):
    pod = {"nodeSelector": {"no": "such"}, "containers": [{"name": "c", "image": "web:1"}]}
    template = {"metadata": {"labels": {"app": "nowhere"}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": "nowhere"}}, "template": template}
    make(site, "DaemonSet", "nowhere", "apps/v1", spec=spec)
    until(mel, f"{HERE}daemonsets.apps/shop/nowhere/", "No node fits its node selector")


def test_a_stateful_set_names_the_failing_pod_that_it_does_not_replace(site, shop, mel):
    url = f"{HERE}statefulsets.apps/shop/held/"
    template = {"metadata": {"labels": {"app": "held"}}, "spec": {"containers": [{"name": "c", "image": "bad:1"}]}}
    make(
        site,
        "StatefulSet",
        "held",
        "apps/v1",
        spec={"selector": {"matchLabels": {"app": "held"}}, "template": template},
    )
    until(mel, url, "held-0")
    set_status(shop, "pod", "held-0", conditions=[{"type": "PodScheduled", "status": "False"}])
    assert "Delete it" not in read(mel, url)
    shop("set", "image", "statefulset/held", "c=web:1")
    for page in (url, f"{url}history/"):
        until(mel, page, "The pod held-0 has another revision")
    shop("delete", "pod", "held-0")
    until(mel, f"{HERE}pods/shop/held-0/yaml/", "image: web:1")
    assert "Delete it" not in read(mel, url)
    shop("delete", "statefulset", "held")


def test_a_pod_says_why_it_does_not_start(site, mel):
    make(site, "Pod", "stuck", spec={"nodeName": "n", "containers": [{"name": "c", "image": "x"}]})
    about = {"kind": "Pod", "namespace": "shop", "name": "stuck", "uid": site.uid("-n", "shop", "pod", "stuck")}
    make(site, "Event", "stuck", involvedObject=about, reason="FailedMount", message='secret "tls" not found')
    assert re.search(r'id="cause".*secret &quot;tls&quot; not found', mel.get(f"{HERE}pods/shop/stuck/").text)


def test_a_crashing_pod_says_how_its_last_run_ended(site, shop, mel):
    url = f"{HERE}pods/shop/crashing/"
    make(site, "Pod", "crashing", spec={"nodeName": "n", "containers": [{"name": "app", "image": "web:1"}]})
    container = {
        "name": "app",
        "image": "web:1",
        "imageID": "",
        "ready": False,
        "restartCount": 2,
        "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "Backing off."}},
        "lastState": {"terminated": {"exitCode": 3}},
    }
    set_status(shop, "pod", "crashing", phase="Running", containerStatuses=[container])
    assert re.search("Terminal.*Exited with code 3. Backing off.*Last run: Exited with code 3", read(mel, url))
    assert re.search(r'tone-bad">.*CrashLoopBackOff', mel.get(f"{HERE}pods/?search=crashing").text)
    assert "?container=app" in mel.get(f"{url}log/").text
    assert "image: web:1" in read(mel, f"{url}yaml/")
    shop("delete", "pod", "crashing", "--force")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_workload_is_rolled_back(site, shop, people, kind):
    name, mel = f"old-{kind.lower()}", people["mel"]
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "c", "image": "web:1"}]}}
    make(site, kind, name, "apps/v1", spec={"selector": {"matchLabels": {"app": name}}, "template": template})
    url, before = f"{HERE}{kind.lower()}s.apps/shop/{name}/", site.admin.get("-n", "shop", kind, name)
    until(mel, f"{url}history/", "Revision 1 Current")
    shop("set", "env", f"{kind}/{name}", "MODE=new")
    until(people["vic"], f"{url}history/", "Revision 2 Current")
    assert "- value: new" in read(mel, f"{url}history/") and "Roll back" not in read(people["vic"], f"{url}history/")

    def roll_back(person, number):
        return person.post(f"{url}rollback/", data={"uid": before["metadata"]["uid"], "revision": number}, headers=HTMX)

    assert "You are a viewer" in roll_back(people["vic"], 1).text
    assert ("already" in roll_back(mel, 2).text, "no revision 7" in roll_back(mel, 7).text) == (True, True)
    assert roll_back(mel, 1).status_code == 204
    assert site.admin.get("-n", "shop", kind, name)["spec"] == before["spec"]
    until(mel, f"{url}history/", "Revision 3 Current")


def test_a_service_and_its_ingress_say_what_is_behind_them(site, shop, mel):
    service, ingress = f"{HERE}services/shop/front/", f"{HERE}ingresses.networking.k8s.io/shop/front/"
    shop("create", "ingress", "front", "--rule=shop.example.org/=front:80,tls=cert", "--class=none")
    assert "no Service named front" in (page := read(mel, ingress)) and "The Secret cert" in page
    make(site, "Service", "front", spec={"selector": {"app": "front"}, "ports": [{"port": 80, "targetPort": "web"}]})
    assert "No pod in this namespace has the labels app=front" in read(mel, service)
    assert "Nothing is ready behind the Service front" in read(mel, ingress)
    container = {"name": "c", "image": "x", "ports": [{"name": "http", "containerPort": 80}]}
    site.admin.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}})
    make(site, "Pod", "front", meta={"labels": {"app": "front"}}, spec={"nodeName": "n", "containers": [container]})
    assert "None of its pods is ready. front: Starting." in read(mel, service)
    ready = [{"type": "Ready", "status": "True"}]
    set_status(shop, "pod", "front", phase="Running", podIP="192.0.2.7", podIPs=[{"ip": "192.0.2.7"}], conditions=ready)
    until(mel, service, "Port 80 leads to the port web, which no ready pod has")
    shop("patch", "service", "front", "-p", '{"spec": {"ports": [{"port": 80, "targetPort": "http"}]}}')
    until(mel, service, "1 ready")
    assert "front 192.0.2.7 Ready" in read(mel, service) and "1 ready" in read(mel, ingress)
    shop("patch", "service", "front", "-p", '{"spec": {"ports": [{"port": 80, "targetPort": 9999}]}}')
    assert "leads to the port 9999, but its pods declare only 80." in read(mel, service)
    shop("patch", "service", "front", "-p", '{"spec": {"publishNotReadyAddresses": true}}')
    set_status(shop, "pod", "front", conditions=[{"type": "Ready", "status": "False"}])
    until(mel, service, "192.0.2.7 · gets traffic all the same Not ready")
    assert "0 ready" in read(mel, service) and "0 ready" in read(mel, ingress)


def test_a_claim_says_why_it_does_not_bind(site, people):
    site.admin.create(
        {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": "late"},
            "provisioner": "example.org/none",
            "volumeBindingMode": "WaitForFirstConsumer",
        }
    )
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    causes = {"": "It has no StorageClass", "late": "only once a pod uses it", "fast": '"fast" not found'}
    for name, cause in causes.items():
        make(site, "PersistentVolumeClaim", f"data{name}", spec=spec | {"storageClassName": name})
        until(people["mel"], f"{HERE}persistentvolumeclaims/shop/data{name}/", cause)
    assert "The cluster has late." in read(people["ada"], f"{ALL}persistentvolumeclaims/shop/datafast/")
    make(site, "PersistentVolumeClaim", "named", spec=spec | {"volumeName": "gone"})
    assert "There is no PersistentVolume gone." in read(people["ada"], f"{ALL}persistentvolumeclaims/shop/named/")
    assert "waits for the PersistentVolume gone" in read(people["mel"], f"{HERE}persistentvolumeclaims/shop/named/")


def test_a_policy_is_put_in_words(site, mel):
    peers = [{"namespaceSelector": {}, "podSelector": {"matchLabels": {"a": "b"}}}, {"podSelector": {}}]
    peers.append({"ipBlock": {"cidr": "192.0.2.0/24", "except": ["192.0.2.0/28"]}})
    rules = [{"from": peers, "ports": [{"port": 80, "endPort": 90}]}, {"ports": [{"protocol": "UDP"}]}]
    spec = {"podSelector": {}, "policyTypes": ["Ingress", "Egress"], "ingress": rules}
    make(site, "NetworkPolicy", "some", "networking.k8s.io/v1", spec=spec)
    page = read(mel, f"{HERE}networkpolicies.networking.k8s.io/shop/some/")
    assert (
        "Incoming From pods with a=b in any namespace, or all pods in this namespace, or 192.0.2.0/24 except "
        "192.0.2.0/28, on TCP 80 to 90 From anywhere, on any UDP port Outgoing Nothing"
    ) in page
    assert "Nothing that is known to enforce network policies" in page


def test_an_object_of_moorage_links_to_where_it_is_changed(site, people):
    [quota] = site.admin.get("-n", "shop", "resourcequotas")["items"]
    for url in (f"{ALL}resourcequotas/shop/{quota['metadata']['name']}/", f"{ALL}namespaces/-/shop/edit/"):
        assert f'Moorage manages this through <a href="{SHOP}">the namespace shop</a>' in people["ada"].get(url).text


def test_cpu_and_memory_show_where_there_are_metrics(site, shop, people):
    """A definition stands in for metrics-server, which needs kubelets."""
    shop("create", "deployment", "busy", "--image=web:1")
    [pod] = eventually(lambda: site.admin.get("-n", "shop", "pods", "-l", "app=busy")["items"])
    assert "CPU" not in read(people["ada"], f"{ALL}deployments.apps/shop/busy/")
    version = {"name": "v1beta1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "metrics.k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "PodMetrics", "plural": "pods"},
        "versions": [version],
    }
    approved = {"annotations": {"api-approved.kubernetes.io": "unapproved"}}
    make(site, "CustomResourceDefinition", "pods.metrics.k8s.io", "apiextensions.k8s.io/v1", meta=approved, spec=spec)
    site.admin("wait", "--for=condition=Established", "crd/pods.metrics.k8s.io")
    containers = [{"name": name, "usage": {"cpu": "12000000n", "memory": "2048Ki"}} for name in ("web", "side")]
    name, labels = pod["metadata"]["name"], {"labels": pod["metadata"]["labels"]}
    make(site, "PodMetrics", name, "metrics.k8s.io/v1beta1", meta=labels, containers=containers)
    assert "24m CPU · 4 MiB" in read(people["ada"], f"{ALL}deployments.apps/shop/busy/")
    assert "24m 4 MiB" in read(people["ada"], f"{CLUSTER}workloads/")
    assert "12m 2 MiB" in read(people["ada"], f"{ALL}pods/shop/{name}/")
