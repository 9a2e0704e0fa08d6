"""Adding a driver, through the API, the pages and the admin, and what its reconciler makes of it."""

import hashlib
from functools import partial

import pytest

from console.core.programs import sandbox
from nodes.drivers.plugin import process
from nodes.machines import lifecycle
from nodes.models import Node, NodeDriver
from tests.support.forms import submit
from tests.support.plugin import ANNOTATIONS, TOKEN, Harbour
from tests.support.plugin_build import binary
from tests.support.world import conditions, errors, reconcile_due

ROUTE = "nodedrivers/harbour/"
# Never fetched by the tests that use it.
URL = "https://downloads.invalid/docker-machine-driver-x"


@pytest.fixture
def harbour(world):
    with Harbour() as fresh:
        yield fresh
    for driver in NodeDriver.objects.filter(builtin=False):
        driver.package.remove()


def add(world, **spec):
    body = {"metadata": {"name": "harbour", "annotations": ANNOTATIONS}, "spec": spec}
    assert world.root.api("POST", "nodedrivers/", body).status_code == 201
    return settled(world)


def edit(world, **spec):
    assert world.root.patch(ROUTE, **spec).status_code == 200
    return settled(world)


def settled(world):
    reconcile_due(NodeDriver)
    driver = world.root.get(ROUTE)
    return {"phase": driver["status"]["phase"], **conditions(driver)}


def summary(found):
    return [found["phase"], *(found[type]["status"] for type in ("Downloaded", "Installed", "Active", "Inactive"))]


def programs():
    return [path.name for path in NodeDriver.objects.get(name="harbour").package.folder.glob("*/*")]


def node_with_a_machine(world, harbour, monkeypatch):
    """Its machine is only a record, so the node stops where it would first use SSH."""

    async def unreachable(*_):
        raise lifecycle.Failed("BootFailed", "Only a record.")

    monkeypatch.setattr(lifecycle, "_await_ssh", unreachable)
    world.root.create("cloudcredentials/", "key", driver="harbour", config={"apiToken": TOKEN})
    world.root.create("nodetemplates/", "small", driver="harbour", cloudCredentialName="key", config=harbour.config())
    world.root.create("clusters/", "c", rkeConfig={})
    world.root.create("clusters/c/nodes/", "n", nodeTemplateName="small")
    reconcile_due(Node)
    assert len(harbour.machines) == 1


@pytest.mark.lab
def test_a_driver_is_downloaded_installed_and_activated(world, harbour):
    assert summary(add(world, **harbour.publish(), active=False)) == ["Inactive", "Unknown", "Unknown", "False", "True"]
    assert harbour.requests == []
    assert "not installed" in NodeDriver.objects.get(name="harbour").implementation.missing()
    assert "spec.driver" in errors(world.root.try_create("nodetemplates/", "early", driver="harbour"))
    assert summary(edit(world, active=True)) == ["Active", "True", "True", "True", "False"]
    assert summary(edit(world, active=False)) == ["Inactive", "True", "True", "False", "True"]


@pytest.mark.lab
def test_its_flags_become_the_templates_form(world, harbour):
    add(world, **harbour.publish())
    page = world.admin.pages.get("/nodetemplates/_new/?driver=harbour").text
    assert all(words in page for words in ("Memory MB", "Memory, in MB", 'value="debian-12"', "Give the file"))
    made = world.root.create("nodetemplates/", "t", driver="harbour", config={"memoryMB": "512", "apiToken": TOKEN})
    assert (made["spec"]["config"]["memoryMb"], made["spec"]["config"]["tags"]) == (512, ["k8s"])
    assert TOKEN not in str(made)
    refused = errors(world.root.try_create("nodetemplates/", "u", driver="harbour", config={"imag": "x"}))
    assert refused == {"spec.config.imag": "Unknown field. Did you mean 'image'?"}


@pytest.mark.lab
def test_editing_the_description_does_not_download_or_run_the_plugin(world, harbour, monkeypatch):
    add(world, **harbour.publish())
    harbour.requests.clear()
    monkeypatch.delattr(process, "running")
    assert summary(edit(world, description="Ours")) == ["Active", "True", "True", "True", "False"]
    version = world.root.get(ROUTE)["metadata"]["resourceVersion"]
    assert submit(world.root, f"/{ROUTE}edit/").status_code == 302
    assert (world.root.get(ROUTE)["metadata"]["resourceVersion"], harbour.requests) == (version, [])


@pytest.mark.lab
def test_a_wrong_checksum_is_named_and_nothing_is_installed(world, harbour):
    published = harbour.publish()
    found = add(world, url=published["url"], checksum="0" * 64)
    assert summary(found) == ["Failed", "False", "False", "False", "False"]
    assert found["Downloaded"]["reason"] == "ChecksumMismatch"
    assert f"is {published['checksum']}, not {'0' * 64}" in found["Downloaded"]["message"]
    assert programs() == []
    assert edit(world, checksum=hashlib.md5(binary().read_bytes()).hexdigest().upper())["phase"] == "Active"


@pytest.mark.lab
@pytest.mark.parametrize(
    ("name", "reason", "words"),
    [
        ("crashing", "PluginCrashed", "crashed as it started: it exited with status 2. panic: no harbour here"),
        ("hanging", "PluginHung", "hung as it started, and was stopped"),
        ("chatty", "NotAPlugin", "its first line of output is not a port"),
    ],
)
def test_a_plugin_that_cannot_start_gives_a_clear_condition(world, harbour, monkeypatch, name, reason, words):
    if name == "hanging":
        monkeypatch.setattr(process, "REPLY_TIMEOUT_SECONDS", 0.2)
    found = add(world, **harbour.publish(name))
    assert summary(found) == ["Failed", "True", "False", "False", "False"]
    assert (found["Installed"]["reason"], programs()) == (reason, [])
    assert words in found["Installed"]["message"]


@pytest.mark.lab
def test_without_a_sandbox_nothing_runs(world, harbour, monkeypatch):
    monkeypatch.setattr(sandbox, "fetch", lambda cache: "/bin/false")
    found = add(world, **harbour.publish())
    assert (found["phase"], found["Installed"]["reason"], harbour.requests) == ("Unavailable", "NoSandbox", [])
    assert "Install the package bubblewrap" in NodeDriver.objects.get(name="harbour").implementation.missing()


@pytest.mark.lab
def test_a_redirect_must_keep_to_the_domains(world, harbour):
    harbour.pages["/latest"] = (302, {"Location": harbour.publish()["url"].replace("127.0.0.1", "localhost")}, b"")
    found = add(world, url=f"{harbour.url}/latest", whitelistDomains=["127.0.0.1"])
    assert (found["Downloaded"]["reason"], harbour.requests) == ("DomainRefused", ["GET /latest"])
    assert edit(world, whitelistDomains=["127.0.0.1", " LocalHost. "])["phase"] == "Active"


@pytest.mark.lab
def test_a_new_version_replaces_the_old_one_and_deletion_removes_its_files(world, harbour):
    add(world, **harbour.publish())
    assert edit(world, **harbour.publish("next", binary().read_bytes() + b"2"))["phase"] == "Active"
    assert programs() == ["docker-machine-driver-next"]
    folder = NodeDriver.objects.get(name="harbour").package.folder
    assert world.root.api("DELETE", ROUTE).status_code == 202
    reconcile_due(NodeDriver)
    assert (world.root.api("GET", ROUTE).status_code, folder.exists()) == (404, False)


@pytest.mark.lab
def test_neither_a_failed_new_version_nor_deactivation_strands_a_machine(world, harbour, monkeypatch):
    add(world, **harbour.publish())
    node_with_a_machine(world, harbour, monkeypatch)
    for name, reason in {"crashing": "PluginCrashed", "changed": "Incompatible", "linode": "Incompatible"}.items():
        installed = edit(world, **harbour.publish(name, binary().read_bytes() + name.encode()))["Installed"]
        assert (installed["reason"], installed["message"][:33]) == (reason, "The earlier version stays in use.")
    assert world.root.api("DELETE", ROUTE).status_code == 409
    edit(world, active=False)
    NodeDriver.objects.get(name="harbour").package.remove()
    assert world.root.api("DELETE", "clusters/c/nodes/n/").status_code == 202
    reconcile_due(Node)
    assert (harbour.machines, Node.objects.count()) == ({}, 0)


@pytest.mark.lab
def test_annotations_cannot_take_away_what_credentials_hold(world, harbour):
    add(world, **harbour.publish())
    world.admin.create("cloudcredentials/", "key", driver="harbour", config={"apiToken": TOKEN})
    annotate = partial(world.root.api, "PATCH", ROUTE)
    refused = annotate({"metadata": {"annotations": {"privateCredentialFields": None}}})
    assert "hold apiToken" in errors(refused)["metadata.annotations"]
    assert annotate({"metadata": {"annotations": {"fileFields": "nope"}}}).status_code == 200
    assert "name nope, which it does not have" in settled(world)["Installed"]["message"]
    assert "metadata.annotations" in errors(annotate({"metadata": {"annotations": {"callTimeoutSeconds": "1h"}}}))


def test_only_a_superuser_adds_a_driver(world):
    for person in (world.admin, world.member):
        assert person.try_create("nodedrivers/", "x", url=URL).status_code == 403
        for page in ("/nodedrivers/_new/", "/admin/nodes/nodedriver/add/"):
            assert person.pages.post(page, {"name": "x", "download_url": URL}).status_code in (302, 403)
    assert not NodeDriver.objects.filter(builtin=False).exists()
    for name, page in {"paged": "/nodedrivers/_new/", "admin": "/admin/nodes/nodedriver/add/"}.items():
        typed = {"name": name, "download_url": f" {URL} ", "whitelist_domains": "*.Invalid, a.invalid\r\n"}
        assert submit(world.root, page, **typed).status_code == 302
        spec = world.admin.get(f"nodedrivers/{name}/")["spec"]
        assert (spec["url"], spec["whitelistDomains"], spec["builtin"]) == (URL, ["*.invalid", "a.invalid"], False)


def test_each_mistake_is_refused_by_name(world):
    wrong = {"url": "file:///bin/sh", "checksum": "abc", "uiUrl": "javascript:alert(1)", "whitelistDomains": ["a/b"]}
    assert errors(world.root.try_create("nodedrivers/", "x", **wrong)).keys() == {f"spec.{key}" for key in wrong}
    assert errors(world.root.try_create("nodedrivers/", "x")) == {"spec.url": "This field is required."}
    outside = world.root.try_create("nodedrivers/", "x", url=URL, whitelistDomains=["other.invalid"])
    assert "from downloads.invalid" in errors(outside)["spec.whitelistDomains"]
    sound = {"url": URL, "checksum": "0" * 32, "uiUrl": URL, "externalId": "x", "whitelistDomains": ["a.invalid"]}
    assert errors(world.root.patch("nodedrivers/local/", **sound)).keys() == {f"spec.{key}" for key in sound}


@pytest.mark.parametrize("typed", ["{}", " SHA256:{} ", "{}  docker-machine-driver-x.tgz\r\n", "{} *x.zip"])
def test_a_checksum_may_be_pasted_as_it_is_published(world, typed):
    made = world.root.create("nodedrivers/", "x", url=URL, checksum=typed.format("AB" * 32))
    assert made["spec"]["checksum"] == "ab" * 32


def test_the_ui_url_is_a_link_and_search_finds_the_external_id(world):
    world.root.create("nodedrivers/", "x", url=URL, uiUrl="https://ui.invalid/component.js", externalId="CAT-1138")
    page = world.admin.pages.get("/nodedrivers/x/").text
    assert '<a href="https://ui.invalid/component.js"' in page
    assert 'src="https://ui.invalid' not in page
    assert [each["metadata"]["name"] for each in world.admin.get("nodedrivers/?search=cat-11")["items"]] == ["x"]
    assert "/nodedrivers/x/" in world.admin.pages.get("/nodedrivers/?search=cat-11").text
