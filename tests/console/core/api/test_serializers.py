import pytest

from tests.support.world import errors, kubeconfig_text


@pytest.mark.parametrize("route", ["tokens/", "kubectltokens/"])
def test_a_token_in_another_users_name_is_refused(world, route):
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()})
    spec = {"clusterName": "far"} if route == "kubectltokens/" else {}
    assert "read-only" in errors(world.admin.try_create(route, "ci", userName="mel", **spec))["spec.userName"]
    assert world.admin.api("GET", f"{route}ci/").status_code == 404
    assert world.admin.create(route, "ci", userName="ada", **spec)["spec"]["userName"] == "ada"
    assert "spec.userName" in errors(world.admin.patch(f"{route}ci/", userName="mel"))


def test_a_read_only_field_is_ignored_only_when_unchanged(world):
    user = world.admin.get("users/mel/")
    assert world.admin.api("PUT", "users/mel/", user).status_code == 200
    user["spec"]["groups"] = ["admins"]
    assert list(errors(world.admin.api("PUT", "users/mel/", user))) == ["spec.groups"]
    assert list(errors(world.admin.api("POST", "apply/", user))) == ["spec.groups"]


def test_a_patch_that_removes_an_unknown_field_is_refused(world):
    assert "Did you mean 'displayName'?" in errors(world.admin.patch("users/mel/", dispayName=None))["spec.dispayName"]
    assert world.admin.api("PATCH", "users/mel/", {"metadata": {"labels": {"absent": None}}}).status_code == 200


def test_a_file_from_another_console_applies_whatever_that_console_filled_in(world):
    user = world.admin.get("users/mel/")
    user["metadata"] |= {"uid": "1b4e28ba-2fa1-11d2-883f-0016d3cca427", "resourceVersion": "99"}
    user["spec"] |= {"groups": ["admins"], "displayName": "Mel"}
    assert world.admin.api("POST", "apply/", user).json()["items"][0]["object"]["spec"]["displayName"] == "Mel"
