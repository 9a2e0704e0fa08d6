"""The resource browser, in a whole console on a real API server with real controllers and no kubelet."""

import html
import json
import re

import pytest

from tests.support import gadgets, oci
from tests.support.forms import inputs_of
from tests.support.site import with_two_teams
from tests.support.waiting import eventually

pytestmark = pytest.mark.lab
SHOP, CLUSTER = "/projects/shop/namespaces/shop/", "/clusters/far/"
HERE, ALL = f"{SHOP}resources/", f"{CLUSTER}resources/"
HTMX = {"HX-Request": "true"}
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with with_two_teams(tmp_path_factory.mktemp("kubernetes")) as running:
        running.console.create("users/", "ada", administrator=True)
        running.console.create("users/", "aud")
        running.console.create("platforms/", "main", administrators=["ada"], auditors=["aud"])
        gadgets.install(running.admin)
        yield running


@pytest.fixture(scope="module")
def people(site):
    return {name: site.pages(name) for name in ("ada", "aud", "mel", "vic")}


@pytest.fixture
def mel(people):
    return people["mel"]


@pytest.fixture
def shop(site):
    """kubectl in that namespace."""
    return lambda *arguments, **options: site.admin("-n", "shop", *arguments, **options)


def words(answer):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", answer.text.partition("<main")[2])).split())


def read(person, url):
    answer = person.get(url)
    assert answer.status_code == 200, words(answer)
    return words(answer)


def until(person, url, expected):
    eventually(lambda: expected in words(person.get(url)), what=lambda: words(person.get(url)))


def send(person, page, change=None, **fields):
    """Sends the page's form again, perhaps with a replacement in its text."""
    form = {name: values[-1] for name, values in inputs_of(page.text).items()} | fields
    if change:
        assert change[0] in form["text"], form["text"]
        form["text"] = form["text"].replace(*change)
    return person.post(page.url, data=form)


def save(person, url, change=None, **fields):
    reviewed = send(person, person.get(url), change, **fields)
    assert reviewed.status_code == 200, words(reviewed)
    saved = send(person, reviewed, save="true")
    assert saved.is_redirect, words(saved)
    return words(reviewed)


def audited(site, action):
    entries = (item["spec"] for item in site.console.get("audit/?limit=1000")["items"])
    return [(entry["userName"], entry["message"]) for entry in entries if entry["action"] == action]


def make(site, kind, name, api="v1", namespace="shop", meta=None, **body):
    meta = {"name": name, "namespace": namespace, **(meta or {})}
    site.admin.create({"apiVersion": api, "kind": kind, "metadata": meta, **body})


def set_status(shop, *target, **status):
    shop("patch", *target, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status}))


class TestLists:
    def test_each_role_is_offered_the_kinds_that_it_may_list(self, people):
        until(people["vic"], HERE, "Gadgets")
        offered = {name: read(people[name], ALL if name in ("ada", "aud") else HERE) for name in people}
        assert {name for name, page in offered.items() if " Secrets " in page} == {"ada", "mel"}
        assert {name for name, page in offered.items() if " StorageClasses " in page} == {"ada", "aud"}
        assert "Gadgets" in (found := read(people["mel"], f"{HERE}?search=GD")) and "ConfigMaps" not in found

    def test_every_kind_that_the_cluster_serves_has_a_list(self, site, people):
        for name in site.admin("api-resources", "--verbs=list", "-o", "name").split():
            assert "cannot be shown" not in read(people["ada"], f"{ALL}{name}/"), name

    def test_a_list_has_the_servers_columns(self, site, mel):
        make(site, "Gadget", "listed", "example.org/v1", spec={"size": 41})
        assert "Name Size listed 41" in read(mel, f"{HERE}gadgets.example.org/")
        assert "Name Size Colour listed 41 red" in read(mel, f"{HERE}gadgets.example.org/?wide=true")

    def test_pages_are_live_and_a_search_reads_past_the_first(self, site, shop, mel):
        meta = ({"name": f"many-{n:03}", "namespace": "shop", "labels": {"set": "many"}} for n in range(120))
        site.admin.create(*({"apiVersion": "v1", "kind": "ConfigMap", "metadata": each} for each in meta))
        first = mel.get(f"{HERE}configmaps/?labelSelector=set%3Dmany")
        second = f"{HERE}configmaps/" + html.unescape(re.search(r'href="([^"]+)">Next', first.text)[1])
        assert ("many-049" in first.text, "many-050" in first.text) == (True, False)
        assert "many-050" in (page := read(mel, second)) and "51\N{EN DASH}100" in page
        shop("delete", "configmap", "many-050")
        assert "many-050" not in (page := read(mel, second)) and "many-100" in page
        assert "1\N{EN DASH}50 of 120" in read(mel, f"{HERE}configmaps/")
        assert re.findall(r"many-\d+", read(mel, f"{HERE}configmaps/?search=MANY-119")) == ["many-119"]
        assert "many-" not in site.console.database_dump()

    @pytest.mark.parametrize(
        ("below", "code", "message"),
        [
            ("pod/", 404, "serves no kind named 'pod'"),
            ("pods/?labelSelector=a in", 400, "unable to parse"),
            ("pods/?fieldSelector=colour=red", 400, "field label not supported"),
            ("pods/?namespace=../secrets", 400, "not the name of a namespace"),
            ("pods/?continue=x", 400, "continue key is not valid"),
            ("pods/-/a/", 404, "has a namespace"),
            ("nodes/shop/a/", 404, "has no namespace"),
            ("pods/shop/a%3Fwatch=1/", 404, "was not found"),
        ],
    )
    def test_a_mistake_is_explained(self, people, below, code, message):
        answer = people["ada"].get(f"{ALL}{below}")
        assert (answer.status_code, message in words(answer)) == (code, True), words(answer)

    def test_a_member_reaches_nothing_outside_their_namespace(self, site, mel):
        make(site, "ConfigMap", "gold", namespace="vault")
        assert "gold" not in read(mel, f"{HERE}configmaps/?namespace=vault")
        for url in (f"{HERE}configmaps/vault/gold/", f"{HERE}nodes/", f"{HERE}namespaces/-/vault/", f"{ALL}pods/"):
            assert mel.get(url).status_code == 404, url
        elsewhere = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: vault}}"
        assert "only in the namespace shop" in words(send(mel, mel.get(f"{HERE}configmaps/_new/"), text=elsewhere))


class TestWrites:
    def edit_url(self, site, name):
        make(site, "Gadget", name, "example.org/v1", spec={"size": 1, "note": "first"})
        return f"{HERE}gadgets.example.org/shop/{name}/edit/"

    def spec(self, site, name):
        return site.admin.get("-n", "shop", "gadget", name)["spec"]

    def test_a_new_object_is_reviewed_with_its_defaults_and_made_as_the_person(self, site, mel):
        url = f"{HERE}gadgets.example.org/_new/"
        eventually(lambda: "size: 0" in read(mel, url))
        typed = "apiVersion: example.org/v1\r\nkind: Gadget\r\nmetadata: {name: made}\r\nspec: {size: 2}\r\n"
        reviewed = send(mel, mel.get(url), text=typed)
        assert "+ colour: red" in words(reviewed) and not site.uid("-n", "shop", "gadget", "made")
        assert send(mel, reviewed, save="true").headers["Location"] == f"{HERE}gadgets.example.org/shop/made/"
        assert audited(site, "ClusterWritten").count(("mel", "POST /apis/example.org/v1/namespaces/shop/gadgets")) == 1
        assert "Moorage manages" not in read(mel, f"{HERE}gadgets.example.org/shop/made/")
        assert "already exists" in words(send(mel, mel.get(url), text=typed))

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            (("size: 1", "size: 0"), "greater than or equal to 1"),
            (("size: 1", "sise: 1"), 'unknown field "spec.sise"'),
            (("size: 1", "size: [1"), "Line "),
            (("kind: Gadget", "kind: Secret"), "kind: Gadget."),
            (("name: wrong", "name: other"), "cannot be renamed"),
            (("namespace: shop", "namespace: vault"), "does not match the namespace"),
            (("metadata:", "metadata: 1\nrest:"), "needs metadata"),
        ],
    )
    def test_a_refused_edit_keeps_the_text(self, site, mel, change, message):
        url = f"{HERE}gadgets.example.org/shop/wrong/edit/"
        if not site.uid("-n", "shop", "gadget", "wrong"):
            self.edit_url(site, "wrong")
        answer = send(mel, mel.get(url), change, save="true")
        assert answer.is_client_error and message in words(answer), words(answer)
        assert change[1] in inputs_of(answer.text)["text"][0]

    def test_only_the_text_that_was_reviewed_is_saved(self, site, mel):
        reviewed = send(mel, mel.get(self.edit_url(site, "twice")), ("size: 1", "size: 2"))
        again = send(mel, reviewed, ("size: 2", "size: 3"), save="true")
        assert "so it was not saved" in words(again) and self.spec(site, "twice")["size"] == 1
        assert send(mel, again, save="true").is_redirect and self.spec(site, "twice")["size"] == 3

    def test_a_conflict_is_shown_and_loses_neither_side(self, site, shop, mel):
        reviewed = send(mel, mel.get(self.edit_url(site, "both")), ("size: 1", "size: 2  # mine"))
        shop("patch", "gadget", "both", "--type=merge", "-p", '{"spec": {"size": 9, "note": "theirs"}}')
        conflict = send(mel, reviewed, save="true")
        assert (conflict.status_code, self.spec(site, "both")["size"]) == (409, 9)
        assert "spec.size : yours is 2 , theirs is 9" in words(conflict) and "# mine" in words(conflict)
        assert send(mel, conflict, save="true").is_redirect
        assert self.spec(site, "both") == {"size": 2, "note": "theirs", "colour": "red"}

    def test_a_change_of_status_is_no_conflict(self, site, shop, mel):
        shop("run", "quiet", "--image=x")
        reviewed = send(mel, mel.get(f"{HERE}pods/shop/quiet/edit/"), ("run: quiet", "run: loud"))
        set_status(shop, "pod", "quiet", message="New")
        assert send(mel, reviewed, save="true").is_redirect

    def test_a_page_never_hits_a_later_object_of_the_same_name(self, site, shop, mel):
        url = self.edit_url(site, "again")
        pages = [send(mel, mel.get(url), ("size: 1", "size: 2")), mel.get(url.replace("/edit/", "/delete/"))]
        shop("delete", "gadget", "again")
        assert "size: 2" in (gone := words(send(mel, pages[0], save="true"))) and "was not found" in gone
        self.edit_url(site, "again")
        assert all("another has its name" in words(send(mel, page, save="true")) for page in pages)
        assert self.spec(site, "again")["size"] == 1

    def test_a_deletion_that_loses_much_needs_the_name(self, site, people):
        site.admin("create", "namespace", "doomed")
        page = people["ada"].get(f"{ALL}namespaces/-/doomed/delete/")
        assert "not its name" in words(send(people["ada"], page, confirm="domed"))
        assert send(people["ada"], page, confirm="doomed").is_redirect
        eventually(lambda: not site.uid("namespace", "doomed"))

    def test_a_name_may_have_any_character_that_kubernetes_allows(self, site, people):
        make(site, "ClusterRole", "a:b c?#ü", "rbac.authorization.k8s.io/v1")
        listed = people["ada"].get(f"{ALL}clusterroles.rbac.authorization.k8s.io/?search=a:b c?")
        url = html.unescape(re.search(r'class="name wraps" href="([^"]+)"', listed.text)[1])
        assert send(people["ada"], people["ada"].get(f"{url}delete/")).is_redirect

    @pytest.mark.parametrize(("name", "start"), [("vic", HERE), ("aud", ALL)])
    def test_a_viewer_does_none_of_the_writes_and_reads_no_secret(self, site, people, name, start):
        person, mine = people[name], f"kept-{name}"
        make(site, "ConfigMap", mine)
        make(site, "Secret", mine, stringData={"word": "hunter2"})
        uid, url = site.uid("-n", "shop", "configmap", mine), f"{start}configmaps/shop/{mine}/"
        assert not {"Edit", "Delete", "Create"} & {
            *read(person, url).split(),
            *read(person, f"{start}configmaps/").split(),
        }
        reviewed = send(
            people["mel"], people["mel"].get(f"{HERE}configmaps/shop/{mine}/edit/"), ("kind:", "data: {a: b}\nkind:")
        )
        form = {key: values[-1] for key, values in inputs_of(reviewed.text).items() if key != "csrfmiddlewaretoken"}
        for page in (f"{url}edit/", f"{url}delete/", f"{start}configmaps/_new/"):
            for answer in (
                person.get(page),
                person.post(page, data=form),
                person.post(page, data=form | {"save": "true"}),
            ):
                assert answer.status_code == 403, page
        assert site.admin.get("-n", "shop", "configmap", mine).get("data") is None and uid
        secret = f"{start}secrets/shop/{mine}/"
        answers = [person.get(each) for each in (f"{start}secrets/", secret, f"{secret}yaml/", f"{secret}edit/")]
        assert {answer.status_code for answer in (*answers, person.post(f"{secret}reveal/"))} == {403}
        assert "which you may not read" in read(person, start.replace("resources", "releases"))


class TestSecrets:
    URL = f"{HERE}secrets/shop/db/"

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def secret(cls, site):
        applied = {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "db"},
            "stringData": {"word": f"hunter2{MARKUP}"},
        }
        site.admin("-n", "shop", "apply", "-f", "-", stdin=json.dumps(applied))

    def test_no_page_has_a_value_until_an_audited_reveal(self, site, mel):
        for url in (
            f"{HERE}secrets/",
            *(f"{self.URL}{below}" for below in ("", "yaml/", "edit/", "owned/", "delete/")),
        ):
            assert not re.search("hunter2|aHVudGVyM", mel.get(url).text), url
        assert (mel.get(f"{self.URL}reveal/").status_code, audited(site, "SecretRead")) == (405, [])
        revealed = mel.post(f"{self.URL}reveal/")
        assert f"hunter2{html.escape(MARKUP)}" in revealed.text and "no-store" in revealed.headers["Cache-Control"]
        assert audited(site, "SecretRead") == [("mel", "GET /api/v1/namespaces/shop/secrets/db")]

    def test_an_edit_keeps_the_values_that_it_does_not_show(self, site, mel):
        before = site.admin.get("-n", "shop", "secret", "db")
        review = save(mel, f"{self.URL}edit/", ("type:", "stringData: {new: swordfish}\ntype:"))
        after = site.admin.get("-n", "shop", "secret", "db")
        assert "+ new: (hidden " in review and after["data"] == before["data"] | {"new": "c3dvcmRmaXNo"}
        assert after["metadata"]["annotations"] == before["metadata"]["annotations"]
        assert not re.search("hunter2|swordfish", site.console.database_dump())


class TestUsualQuestions:
    def test_a_workload_leads_to_what_it_owns_and_a_pod_back(self, site, shop, mel):
        shop("create", "deployment", "owner", "--image=web:1")
        [pod] = eventually(lambda: site.admin.get("-n", "shop", "pods", "-l", "app=owner")["items"])
        name, replica_set = pod["metadata"]["name"], pod["metadata"]["ownerReferences"][0]["name"]
        assert re.search(
            f"{replica_set} ReplicaSet .* {name} Pod", read(mel, f"{HERE}deployments.apps/shop/owner/owned/")
        )
        assert f'href="{HERE}replicasets.apps/shop/{replica_set}/"' in mel.get(f"{HERE}pods/shop/{name}/").text
        until(mel, f"{HERE}deployments.apps/shop/owner/", "ScalingReplicaSet")
        shop("run", "stray", "--image=web:1", "--labels=app=owner")
        assert name in (page := read(mel, f"{HERE}deployments.apps/shop/owner/")) and "stray" not in page
        shop("delete", "pod", "stray")  # the namespace's quota is small

    def test_a_daemon_set_that_fits_no_node_says_so(self, site, mel):
        pod = {"nodeSelector": {"no": "such"}, "containers": [{"name": "c", "image": "web:1"}]}
        template = {"metadata": {"labels": {"app": "nowhere"}}, "spec": pod}
        spec = {"selector": {"matchLabels": {"app": "nowhere"}}, "template": template}
        make(site, "DaemonSet", "nowhere", "apps/v1", spec=spec)
        until(mel, f"{HERE}daemonsets.apps/shop/nowhere/", "No node fits its node selector")

    def test_a_stateful_set_names_the_failing_pod_that_it_does_not_replace(self, site, shop, mel):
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

    def test_a_pod_says_why_it_does_not_start(self, site, mel):
        make(site, "Pod", "stuck", spec={"nodeName": "n", "containers": [{"name": "c", "image": "x"}]})
        about = {"kind": "Pod", "namespace": "shop", "name": "stuck", "uid": site.uid("-n", "shop", "pod", "stuck")}
        make(site, "Event", "stuck", involvedObject=about, reason="FailedMount", message='secret "tls" not found')
        assert re.search(r'id="cause".*secret &quot;tls&quot; not found', mel.get(f"{HERE}pods/shop/stuck/").text)

    def test_a_crashing_pod_says_how_its_last_run_ended(self, site, shop, mel):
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
    def test_a_workload_is_rolled_back(self, site, shop, people, kind):
        name, mel = f"old-{kind.lower()}", people["mel"]
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "c", "image": "web:1"}]}}
        make(site, kind, name, "apps/v1", spec={"selector": {"matchLabels": {"app": name}}, "template": template})
        url, before = f"{HERE}{kind.lower()}s.apps/shop/{name}/", site.admin.get("-n", "shop", kind, name)
        until(mel, f"{url}history/", "Revision 1 Current")
        shop("set", "env", f"{kind}/{name}", "MODE=new")
        until(people["vic"], f"{url}history/", "Revision 2 Current")
        assert "- value: new" in read(mel, f"{url}history/") and "Roll back" not in read(
            people["vic"], f"{url}history/"
        )

        def roll_back(person, number):
            return person.post(
                f"{url}rollback/", data={"uid": before["metadata"]["uid"], "revision": number}, headers=HTMX
            )

        assert "You are a viewer" in roll_back(people["vic"], 1).text
        assert ("already" in roll_back(mel, 2).text, "no revision 7" in roll_back(mel, 7).text) == (True, True)
        assert roll_back(mel, 1).status_code == 204
        assert site.admin.get("-n", "shop", kind, name)["spec"] == before["spec"]
        until(mel, f"{url}history/", "Revision 3 Current")

    def test_a_service_and_its_ingress_say_what_is_behind_them(self, site, shop, mel):
        service, ingress = f"{HERE}services/shop/front/", f"{HERE}ingresses.networking.k8s.io/shop/front/"
        shop("create", "ingress", "front", "--rule=shop.example.org/=front:80,tls=cert", "--class=none")
        assert "no Service named front" in (page := read(mel, ingress)) and "The Secret cert" in page
        make(
            site, "Service", "front", spec={"selector": {"app": "front"}, "ports": [{"port": 80, "targetPort": "web"}]}
        )
        assert "No pod in this namespace has the labels app=front" in read(mel, service)
        assert "Nothing is ready behind the Service front" in read(mel, ingress)
        container = {"name": "c", "image": "x", "ports": [{"name": "http", "containerPort": 80}]}
        site.admin.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}})
        make(site, "Pod", "front", meta={"labels": {"app": "front"}}, spec={"nodeName": "n", "containers": [container]})
        assert "None of its pods is ready. front: Starting." in read(mel, service)
        ready = [{"type": "Ready", "status": "True"}]
        set_status(
            shop, "pod", "front", phase="Running", podIP="192.0.2.7", podIPs=[{"ip": "192.0.2.7"}], conditions=ready
        )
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

    def test_a_claim_says_why_it_does_not_bind(self, site, people):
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

    def test_a_policy_is_put_in_words(self, site, mel):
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

    def test_an_object_of_moorage_links_to_where_it_is_changed(self, site, people):
        [quota] = site.admin.get("-n", "shop", "resourcequotas")["items"]
        for url in (f"{ALL}resourcequotas/shop/{quota['metadata']['name']}/", f"{ALL}namespaces/-/shop/edit/"):
            assert (
                f'Moorage manages this through <a href="{SHOP}">the namespace shop</a>' in people["ada"].get(url).text
            )

    def test_cpu_and_memory_show_where_there_are_metrics(self, site, shop, people):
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
        make(
            site, "CustomResourceDefinition", "pods.metrics.k8s.io", "apiextensions.k8s.io/v1", meta=approved, spec=spec
        )
        site.admin("wait", "--for=condition=Established", "crd/pods.metrics.k8s.io")
        containers = [{"name": name, "usage": {"cpu": "12000000n", "memory": "2048Ki"}} for name in ("web", "side")]
        name, labels = pod["metadata"]["name"], {"labels": pod["metadata"]["labels"]}
        make(site, "PodMetrics", name, "metrics.k8s.io/v1beta1", meta=labels, containers=containers)
        assert "24m CPU · 4 MiB" in read(people["ada"], f"{ALL}deployments.apps/shop/busy/")
        assert "24m 4 MiB" in read(people["ada"], f"{CLUSTER}workloads/")
        assert "12m 2 MiB" in read(people["ada"], f"{ALL}pods/shop/{name}/")


@pytest.mark.parametrize("driver", ["secret", "configmap"])
def test_anyones_helm_release_is_listed_revealed_and_rolled_back(site, people, tmp_path, driver):
    machine, mel, name = oci.Workstation(tmp_path, None), people["mel"], f"by-{driver}"
    template = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\ndata: {word: {{ .Values.word }} }"
    )
    for version, word in (("1.0.0", "sesame"), ("2.0.0", "abracadabra")):
        arguments = ("upgrade", "--install", name, machine.package("hello", version, template), f"--set=word={word}")
        oci.output(machine.run("helm", *arguments, "-n", "shop", f"--kubeconfig={site.admin.path}", HELM_DRIVER=driver))
    url = f"{SHOP}releases/shop/{name}/"
    assert f"{name} Deployed 2" in read(mel, f"{SHOP}releases/")
    assert f'This belongs to <a href="{url}">' in mel.get(f"{HERE}configmaps/shop/{name}/").text
    page = mel.get(url)
    assert re.search("word: .hidden.* hello 2.0.0 .* hello 1.0.0", words(page)) and "abracadabra" not in page.text
    assert "word: sesame" in words(mel.post(url, data={"revision": 1}))
    assert any(f"{name}.v1" in message for _, message in audited(site, "SecretRead"))
    assert people["vic"].get(url).status_code == 403

    form = {"latest": inputs_of(page.text)["latest"][0], "revision": 1}
    assert people["vic"].post(f"{url}rollback/", data=form, headers=HTMX).status_code == 409
    answer = mel.post(f"{url}rollback/", data=form, headers=HTMX)
    assert answer.status_code == 200, answer.text
    assert site.admin.get("-n", "shop", "configmap", name)["data"] == {"word": "sesame"}
    assert "has changed since" in mel.post(f"{url}rollback/", data=form, headers=HTMX).text
    assert ("mel", f"helm rollback {name} 1 --namespace shop") in audited(site, "ClusterWritten")
    assert site.console.get("projects/shop/apps/")["items"] == []


def test_with_the_api_server_down_an_edit_keeps_its_text(site, mel):
    make(site, "ConfigMap", "last", data={"a": "b"})
    page = mel.get(f"{HERE}configmaps/shop/last/edit/")
    site.server.stop()
    answer = send(mel, page, ("a: b", "a: precious"))
    assert answer.status_code == 502 and "Cannot reach" in words(answer) and "a: precious" in words(answer)
    assert "Cannot reach" in mel.get(f"{HERE}configmaps/", headers=HTMX).text
