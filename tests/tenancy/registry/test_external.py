"""A Distribution that the operator runs, set up as `moorage registry` says, beside a given certificate."""

import io
import json
import socket

import pytest
from django.core.management import call_command

from console.core.formats import yaml
from tests.support.oci import output, refusal
from tests.support.waiting import eventually, free_port

from .conftest import CHARTS, IMAGES, work
from .site import write_certificate

pytestmark = [pytest.mark.lab, pytest.mark.django_db(transaction=True)]


def printed(*arguments):
    call_command("registry", *arguments, stdout=(text := io.StringIO()))
    return text.getvalue()


def start(site, adjust=lambda config: None):
    port, folder = free_port(), site.folder
    (chain, key, _), (own_chain, own_key, _) = (write_certificate(folder, name) for name in ("registry", "console"))
    # crane takes no token service at a bare private address, unless that is the registry's own.
    own = {"TLS_PORT": (own_port := free_port()), "TLS_URL": f"https://localhost:{own_port}"}
    site.configure(
        REGISTRY_URL=f"https://127.0.0.1:{port}", REGISTRY_CA=chain, TLS_CERT=own_chain, TLS_KEY=own_key, **own
    )
    [config] = yaml.load_all(printed().partition("-----BEGIN")[0], "")
    config = json.loads(json.dumps(config))
    (folder / "tokens.crt").write_text(printed("--certificate"))
    config["auth"]["token"]["rootcertbundle"] = str(folder / "tokens.crt")
    config["storage"]["filesystem"] = {"rootdirectory": str(folder / "data")}
    http = {"addr": f"127.0.0.1:{port}", "tls": {"certificate": str(chain), "key": str(key)}}
    config |= {"version": "0.1", "http": http, "log": {"level": "error", "accesslog": {"disabled": True}}}
    adjust(config)
    (folder / "config.yml").write_text(json.dumps(config))
    site.run_registry(folder / "config.yml")

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(listens)
    work()
    return site


def test_an_external_registry_supports_push_pull_lock_and_delete(site, shop):
    start(site).serve()
    status = shop.member.get(IMAGES)["status"]
    assert (status["phase"], status["path"]) == ("Available", f"{site.name}/default/web")
    member, app = site.workstation(shop.member), f"{status['path']}/app"
    part = output(member.push(f"{app}:part"))
    index = output(member.crane("index", "append", "--manifest", part, "--tag", f"{app}:1"))
    output(member.push(f"{app}:part"))  # the first is now found only through the index
    layer = json.loads(output(member.crane("manifest", part)))["layers"][0]["digest"]
    output(site.workstation(shop.viewer).pull(part))
    assert "UNAUTHORIZED" in refusal(site.workstation(shop.stranger).pull(part))
    assert shop.viewer.get(f"{IMAGES}repositories/")["items"][0]["tags"] == ["1", "part"]
    assert "ca.crt" not in shop.viewer.pages.get(f"/{IMAGES}").text
    shop.admin.api("POST", f"{CHARTS}lock/")
    assert "401" in refusal(
        member.helm("push", member.package("app", "1.0.0"), f"oci://{site.name}/default/charts/web")
    )

    shop.member.api("DELETE", IMAGES)
    work()
    shop.member.create("projects/shop/imagenamespaces/", "web")
    work()
    assert shop.member.get(f"{IMAGES}repositories/") == {"items": [], "message": ""}
    assert all("MANIFEST_UNKNOWN" in refusal(member.crane("manifest", each)) for each in (part, index))
    assert "BLOB_UNKNOWN" in refusal(member.crane("blob", f"{app}@{layer}"))


@pytest.mark.parametrize(
    ("adjust", "words"),
    [
        (lambda config: config.pop("auth"), "lets anyone in"),
        (lambda config: config["auth"]["token"].update(issuer="another"), "refuses Moorage's tokens"),
    ],
)
def test_a_registry_that_is_set_up_wrongly_is_named(site, shop, adjust, words):
    start(site, adjust)
    status = shop.member.get(IMAGES)["status"]
    assert (status["phase"], words in status["message"]) == ("Failed", True), status


def test_a_registry_that_cannot_delete_blocks_the_deletion(site, shop):
    start(site, lambda config: config["storage"].pop("delete")).serve()
    output(site.workstation(shop.member).push(f"{site.name}/default/web/app:1"))
    shop.member.api("DELETE", IMAGES)
    work()
    status = shop.member.get(IMAGES)["status"]
    assert (status["phase"], status["reason"]) == ("Terminating", "DeletionDisabled")
