"""The registry that `up` starts, used through the gateway by real crane and real helm."""

import hashlib
import html
import os
import re
import threading

import httpx2 as httpx
import pytest
from django.conf import settings

from clusters import registry
from clusters.pki import console_keys
from nodes.drivers.local import bridge
from tenancy.models import ImageNamespace
from tenancy.registry import pull_secrets, storage
from tests.support import oci
from tests.support.oci import output, refusal
from tests.support.waiting import eventually

from .conftest import CHARTS, IMAGES, add_namespace, work

pytestmark = [pytest.mark.lab, pytest.mark.django_db(transaction=True)]


@pytest.fixture
def served(site, shop):
    site.configure().start_private_registry().serve()
    work()
    return site


def bearer(https, password, *scopes):
    answer = https.get("/auth/token", params={"scope": scopes}, auth=("anyone", password))
    return {"Authorization": f"Bearer {answer.json()['token']}"}


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def blobs_on_disk():
    return {path.parent.name for path in registry.data_folder(settings.MOORAGE).rglob("data")}


def test_crane_can_do_what_each_role_allows_and_no_more(served, shop):
    status = shop.member.get(IMAGES)["status"]
    assert (status["phase"], status["path"]) == ("Available", f"{served.name}/default/web")
    image = f"{status['path']}/app:1"
    member, viewer = served.workstation(shop.member), served.workstation(shop.viewer)
    output(member.push(image, os.urandom(3_000_000)))
    output(member.pull(image))
    output(viewer.pull(image))
    assert "Only the members of the project 'shop'" in refusal(viewer.push(image))
    assert "DENIED" in refusal(viewer.crane("delete", image))
    stranger = served.workstation(shop.stranger)
    assert "DENIED" in refusal(stranger.pull(image))
    assert "403" in refusal(stranger.push(image))
    assert "API token" in refusal(served.workstation().pull(image))
    assert "UNAUTHORIZED" in refusal(served.workstation(shop.root).crane("catalog", served.name))

    for locked in (IMAGES, "projects/shop/"):
        assert shop.admin.api("POST", f"{locked}lock/").status_code < 300
        assert "is locked" in refusal(member.push(image))
        output(member.pull(image))
        assert shop.admin.api("POST", f"{locked}unlock/").status_code < 300

    pods = served.workstation()
    pods.save_config(pull_secrets.docker_config(add_namespace("shop", "prod")))
    output(pods.pull(image))
    assert "DENIED" in refusal(pods.push(image))

    output(member.crane("copy", image, f"{status['path']}/deep/copy:2"))
    output(member.crane("delete", output(member.crane("digest", "--full-ref", image))))
    listed = [{"name": "deep/copy", "path": f"{status['path']}/deep/copy", "tags": ["2"]}]
    assert shop.viewer.get(f"{IMAGES}repositories/")["items"] == listed
    assert "deep/copy:2" in shop.viewer.pages.get(f"/{IMAGES}").text
    shop.admin.patch("projects/shop/", members=[])
    assert "DENIED" in refusal(member.pull(f"{status['path']}/deep/copy:2"))


def test_the_helm_commands_on_the_page_work(served, shop):
    def follow_the_page(person, *keys):
        shown = dict(re.findall(r'<pre id="command-(\w+)">(.*?)</pre>', person.pages.get(f"/{CHARTS}").text, re.S))
        machine = oci.Workstation(served.folder, None)
        machine.package("app", "1.0.0")
        script = "\n".join(html.unescape(shown[key]) for key in ("trust", "login", *keys))
        output(machine.run("sh", "-ec", script, TOKEN=person.token.secret))
        return machine, shown

    group, member = f"oci://{served.name}/default/charts/web", served.workstation(shop.member)
    follow_the_page(shop.member, "push")
    newer = member.package("app", "1.10.0+build.7")
    output(member.helm("push", newer, group))
    machine, shown = follow_the_page(shop.viewer, "pull")
    assert (machine.folder / newer).read_bytes() == (member.folder / newer).read_bytes()
    assert "push" not in shown
    assert shop.viewer.get(f"{CHARTS}repositories/")["items"][0]["tags"] == ["1.10.0+build.7", "1.0.0"]

    assert "403" in refusal(served.workstation(shop.stranger).helm("pull", f"{group}/app", "--version", "1.0.0"))
    shop.admin.api("POST", f"{CHARTS}lock/")
    assert "is locked" in refusal(member.helm("push", member.package("app", "2.0.0"), group))
    output(member.helm("pull", f"{group}/app", "--version", "1.0.0"))


def test_the_gateway_checks_current_rights_and_not_only_the_token(served, shop):
    https, tags, uploads = served.https(), "/v2/default/web/app/tags/list", "/v2/default/web/app/blobs/uploads/"
    namespace = add_namespace("shop", "prod")
    passwords = [shop.member.token.secret, shop.viewer.token.secret, shop.admin.token.secret]
    member, viewer, admin, pods = (
        bearer(https, each, "repository:default/web/app:pull,push")
        for each in (*passwords, pull_secrets.password(namespace))
    )
    assert [https.get(tags, headers=each).status_code for each in (member, viewer, admin, pods)] == [404] * 4
    assert https.post(uploads, headers=member).status_code == 202
    shop.admin.api("POST", f"{IMAGES}lock/")
    assert https.post(uploads, headers=member).status_code == 403

    # A layer can be mounted from wherever the token says that its holder may pull.
    shop.admin.create("projects/", "own", members=["mel"])
    shop.admin.create("projects/own/imagenamespaces/", "own")
    both = bearer(https, passwords[0], "repository:default/own/app:pull,push", "repository:default/web/app:pull")
    mount = f"/v2/default/own/app/blobs/uploads/?from=default/web/app&mount={digest(b'')}"
    assert https.post(mount, headers=both).status_code == 202
    shop.admin.patch("projects/shop/", members=[])
    assert https.post(mount, headers=both).status_code == 401

    shop.root.patch("users/vic/", enabled=False)
    shop.admin.api("DELETE", shop.admin.token.url())
    type(namespace).objects.update(pull_epoch=1)
    assert [https.get(tags, headers=each).status_code for each in (member, viewer, admin, pods)] == [403, 401, 401, 401]


def test_deletion_leaves_nothing_to_a_later_owner_and_frees_the_disk(served, shop):
    shop.member.create("projects/shop/imagenamespaces/", "web-2")
    member, kept, doomed = served.workstation(shop.member), *(f"{served.name}/default/{n}" for n in ("web-2", "web"))
    output(member.push(f"{kept}/app:1", b"in both"))
    before = blobs_on_disk()
    # The first is then known only by its digest.
    digests = [output(member.push(f"{doomed}/app:1", content)) for content in (b"only here", b"in both")]
    assert blobs_on_disk() > before

    assert 'name="confirm"' in shop.member.pages.get(f"/{IMAGES}delete/").text
    assert shop.member.api("DELETE", IMAGES).status_code == 202
    assert "DENIED" in refusal(member.pull(digests[0]))
    work()
    assert shop.member.api("GET", IMAGES).status_code == 404
    assert blobs_on_disk() == before
    output(member.pull(f"{kept}/app:1"))

    shop.member.create("projects/shop/imagenamespaces/", "web")
    work()
    assert shop.member.get(f"{IMAGES}repositories/")["items"] == []
    assert all("MANIFEST_UNKNOWN" in refusal(member.pull(each)) for each in digests)
    output(member.pull(output(member.push(f"{doomed}/app:1", b"only here"))))


def test_deletion_waits_for_a_push_that_is_under_way(served, shop, monkeypatch):
    monkeypatch.setattr(storage, "LOCK_TIMEOUT_SECONDS", 0)
    https, may_end = served.https(), threading.Event()
    member = bearer(https, shop.member.token.secret, "repository:default/web/app:pull,push")
    upload = https.post("/v2/default/web/app/blobs/uploads/", headers=member).headers["Location"]

    def slowly():
        yield b"a" * 100_000
        may_end.wait(60)

    url, answers = f"{upload}&digest={digest(b'a' * 100_000)}", []
    pushing = threading.Thread(target=lambda: answers.append(https.put(url, headers=member, content=slowly())))
    pushing.start()
    served.callback(may_end.set)
    eventually(lambda: any(each.stat().st_size for each in registry.data_folder(settings.MOORAGE).rglob("data")))
    shop.member.api("DELETE", IMAGES)
    work()
    assert ImageNamespace.objects.get().outcome.reason == "PushesUnderWay"
    may_end.set()
    pushing.join()
    shop.member.api("POST", f"{IMAGES}retry/")
    work()
    assert (answers[0].status_code, ImageNamespace.objects.exists(), blobs_on_disk()) == (201, False, set())


@pytest.mark.parametrize("bind", ["127.0.0.1", "0.0.0.0"])
def test_a_bridge_gets_the_registry_and_nothing_else(site, shop, monkeypatch, bind):
    def listens():
        try:
            return https.get("/v2/")
        except httpx.ConnectError:
            return None

    bridges = set()
    monkeypatch.setattr(bridge, "addresses", lambda: set(bridges))
    site.configure(BIND=bind).start_private_registry().serve()
    url = f"https://127.0.0.2:{settings.MOORAGE.tls.port}"
    https = site.https(url, console_keys.authority().certificate)
    assert not listens()
    bridges.add("127.0.0.2")
    assert f'realm="{url}/auth/token"' in eventually(listens).headers["WWW-Authenticate"]
    assert https.get("/v2/", headers=bearer(https, shop.viewer.token.secret)).status_code == 200
    assert [https.get(path).status_code for path in ("/accounts/login/", "/api/v1/", "/healthz")] == [404] * 3
    assert site.https().get("/accounts/login/").status_code == 200
    bridges.clear()
    eventually(lambda: not listens())


def test_a_registry_that_stops_is_reported(served, shop):
    assert served.name in httpx.get(f"{settings.MOORAGE.url}/v2/", trust_env=False).text
    served.registry_process.kill()
    served.registry_process.wait()
    assert served.https().get("/v2/").status_code == 503
    assert shop.member.api("GET", f"{IMAGES}repositories/").status_code == 503
    assert "Cannot reach the registry" in shop.member.pages.get(f"/{IMAGES}").text
    phases = []
    for _ in range(2):
        ImageNamespace.objects.update(due_at="2000-01-01T00:00Z")
        work()
        phases.append(shop.member.get(IMAGES)["status"]["phase"])
    assert phases == ["Available", "Pending"]
