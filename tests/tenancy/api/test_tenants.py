"""Platforms, the portal and config maps."""

import base64

import pytest

from tenancy.models import ConfigMap
from tests.support.forms import submit
from tests.support.world import errors
from tests.tenancy.conftest import on, work


def test_a_platform_and_its_users_stay_in_step(world):
    assert world.admin.create("platforms/", "main")["spec"]["administrators"] == ["ada"]
    assert world.member.api("GET", "users/ada/").status_code == 404
    assert world.admin.patch("platforms/main/", administrators=["ada", "Mel"]).status_code == 200
    assert world.member.get("portal/")["administrator"] is True
    assert world.member.api("GET", "users/ada/").status_code == 200
    world.admin.patch("users/mel/", administrator=False)
    assert world.admin.get("platforms/main/")["spec"]["administrators"] == ["ada"]
    for listed, words in ((["mel"], "yourself"), (["ada", "sam"], "no user"), (["ada", "root"], "Only a superuser")):
        assert words in errors(world.admin.patch("platforms/main/", administrators=listed))["spec.administrators"]
    assert "already" in world.admin.try_create("platforms/", "second").text
    assert world.admin.api("DELETE", "platforms/main/").status_code == 409
    assert world.root.api("DELETE", "platforms/main/").status_code == 204
    assert world.admin.get("portal/")["administrator"] is False


def test_a_superuser_starts_a_tenant_with_a_platform(world):
    assert world.admin.try_create("platforms/", "acme", tenantID="acme").status_code == 400
    assert world.root.try_create("platforms/", "acme", tenantID="acme", administrators=["mel"]).status_code == 400
    assert world.root.api("GET", "tenants/acme/").status_code == 404
    world.root.create("platforms/", "acme", tenantID="acme", administrators=["amy"])
    world.root.create("users/", "amy", tenantID="acme")
    assert world.root.get("users/amy/?tenant=acme")["spec"]["administrator"] is True
    assert world.admin.get("platforms/")["items"] == []


@pytest.mark.slow
def test_the_portal_is_each_users_own(shop):
    shop.admin.create("projects/", "team", displayName="The team", parentProjectName="shop", members=["vic"])
    shop.admin.create("projects/", "secret")
    shop.member.create("projects/shop/namespaces/", "web", hard={"cpu": 1})
    work()
    portal = shop.viewer.get("portal/")
    assert (portal["administrator"], portal["projects"]) == (False, {"shop": "shop", "team": "The team"})
    assert portal["extension"] == {
        "shop": {"phase": "Active", "parent": "", "role": "viewer"},
        "team": {"phase": "Active", "parent": "shop", "role": "member"},
    }
    assert [shop.admin.get("portal/")[key] for key in ("administrator", "projects")] == [True, {}]
    home = shop.viewer.pages.get("/").text
    assert ("The team" in home, "/namespaces/web/" in home, "secret" in home) == (True, True, False)
    shop.admin.patch("projects/shop/", members=[], clusters=on(cpu=4))
    assert "Ask ada to add you" in shop.member.pages.get("/").text


def config_map(world, **entries):
    return world.admin.api("POST", "configmaps/", {"metadata": {"name": "c"}, **entries})


@pytest.mark.parametrize(
    ("entries", "field", "words"),
    [
        *(({"data": {key: ""}}, f"data.{key}", "not a valid key") for key in ("a b", "a/b", "é", "..x", ".", "a\n")),
        ({"data": {"a": "1"}, "binaryData": {"a": "AA=="}}, "binaryData.a", "in both"),
        ({"binaryData": {"a": "not base64!"}}, "binaryData.a", "not base64"),
        (
            {"data": {"a": "é" * 2**18, "b": "b" * 2**18}, "binaryData": {"c": "AAAA" * (2**18 // 3 + 1)}},
            "data",
            "1 MiB",
        ),
        ({"spec": {"data": {"a": "1"}}}, "spec.data", "beside `spec`"),
    ],
)
def test_bad_config_maps_are_refused(world, entries, field, words):
    assert words in errors(config_map(world, **entries))[field]
    assert not ConfigMap.objects.exists()


def test_a_config_map_keeps_its_values_to_the_byte(world):
    data, wrapped = {"A-b_c.0": "\ufeff a \r\n\tb\n", "empty": ""}, base64.encodebytes(bytes(range(256))).decode()
    made = config_map(world, data={**data, "port": 80}, binaryData={"bin": wrapped.replace("\n", "\r\n")}).json()
    assert (made["data"], base64.b64decode(made["binaryData"]["bin"])) == ({**data, "port": "80"}, bytes(range(256)))
    assert submit(world.admin, "/configmaps/c/edit/").status_code == 302
    assert world.admin.get("configmaps/c/") == made
    patched = world.admin.api("PATCH", "configmaps/c/", {"data": {"port": None}}).json()
    assert patched["data"] == data


@pytest.mark.parametrize("text", ["a" * 2**20, "é" * 2**19, '"\n' * 2**19], ids=["ascii", "accents", "escapes"])
def test_a_full_mebibyte_fits_however_it_must_be_escaped(world, text):
    assert config_map(world, data={"a": text}).status_code == 201
    assert submit(world.admin, "/configmaps/c/edit/").status_code == 302
