"""Input that the API once passed over."""

import json

import pytest

from clusters.models import Cluster
from console.core.models import Tenant, Token
from console.core.models.preconditions import Preconditions
from console.core.resource import writes
from console.core.values.problems import MAX_PROBLEMS, Conflict
from tenancy.models import Project
from tests.support.world import errors, kubeconfig_text


def test_a_dry_deletion_leaves_the_cluster(world):
    world.local_cluster()
    answer = world.root.api("DELETE", "clusters/lab/?dryRun=true")
    assert (answer.status_code, answer.json()["status"]["phase"]) == (202, "Removing")
    assert Cluster.objects.get().deleted_at is None


@pytest.mark.parametrize("query", ["dryRun", "dryRun=", "dryRun=All", "dryrun=true", "dry_run=1", "dryRun=1&dryRun=0"])
def test_a_dry_run_that_is_not_understood_is_not_a_real_one(world, query):
    assert errors(world.root.api("DELETE", f"users/mel/?{query}"))
    assert world.root.get("users/mel/")


def test_a_dry_run_that_is_false_is_real(world):
    assert world.root.api("DELETE", "users/mel/?dryRun=False").status_code == 204
    assert world.root.api("GET", "users/mel/").status_code == 404


def test_a_dry_run_shows_no_token(world):
    assert world.member.create("tokens/?dryRun=true", "ci")["status"]["token"] == ""
    assert not Token.objects.filter(name="ci").exists()


def test_a_dry_run_of_a_platform_makes_no_tenant(world):
    world.root.create("platforms/?dryRun=true", "main", tenantID="new")
    assert not Tenant.objects.filter(name="new").exists()


def test_a_misspelt_tenant_parameter_deletes_nothing(world):
    world.admin.create("projects/", "shop")
    assert "Did you mean 'tenant'?" in errors(world.root.api("DELETE", "projects/shop/?tenantID=other"))["tenantID"]
    assert Project.objects.get().deleted_at is None


@pytest.mark.parametrize("route", ["nodedrivers/", "tenants/other/", "portal/"])
def test_a_tenant_that_does_not_exist_is_named(world, route):
    assert world.root.api("GET", f"{route}?tenant=nowhere").json()["detail"] == "There is no tenant named 'nowhere'."


@pytest.mark.parametrize("route", ["tokens/", "kubectltokens/"])
def test_a_token_in_another_users_name_is_refused(world, route):
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()})
    spec = {"clusterName": "far"} if route == "kubectltokens/" else {}
    assert "read-only" in errors(world.admin.try_create(route, "ci", userName="mel", **spec))["spec.userName"]
    assert world.admin.api("GET", f"{route}ci/").status_code == 404
    assert world.admin.create(route, "ci", userName="ada", **spec)["spec"]["userName"] == "ada"
    assert "spec.userName" in errors(world.admin.patch(f"{route}ci/", userName="mel"))


def test_a_read_only_field_is_passed_over_only_when_unchanged(world):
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


def test_a_write_meant_for_a_deleted_namesake_is_refused(world):
    first = world.admin.create("locations/", "north")
    assert (
        world.admin.api("DELETE", f"locations/north/?uid={first['metadata']['uid']}&resourceVersion=1").status_code
        == 204
    )
    assert world.admin.api("POST", "locations/", first).status_code == 409
    world.admin.create("locations/", "north")
    assert world.admin.api("PUT", "locations/north/", first).status_code == 409


def test_a_precondition_is_checked_again_under_the_lock(world):
    user = world.member.user
    user.preconditions = [Preconditions(version=str(user.resource_version))]
    world.admin.patch("users/mel/", displayName="Mel")
    with pytest.raises(Conflict):
        writes.edit(world.admin.user, user, lambda edited: setattr(edited, "display_name", "Melanie"))


@pytest.mark.parametrize("place", [["spec"], ["spec", "rkeConfig"], []])
def test_errors_are_capped(world, place):
    body = {f"key{number}": 1 for number in range(5000)}
    for key in reversed(place):
        body = {key: body}
    answer = world.admin.api("POST", "clusters/", {"metadata": {"name": "c"}, **body})
    assert len(answer.json()["errors"]) == MAX_PROBLEMS + 1
    assert answer.json()["errors"][-1]["message"] == f"There are more than these {MAX_PROBLEMS}."


def test_a_long_unknown_key_is_not_sent_back_whole(world):
    assert len(world.admin.api("POST", "clusters/", {"k" * 2**20: 1}).content) < 2000


def test_a_body_of_too_many_values_is_refused_unread(world):
    body = json.dumps({f"k{number}": 1 for number in range(500_000)})
    assert (
        world.admin.api("POST", "clusters/", body).json()["detail"]
        == "The body holds more than 50,000 keys and values."
    )


def test_punctuation_inside_a_string_is_not_counted(world):
    text = '{"a": [1, 2]}\n' * 30_000
    assert world.admin.api("POST", "configmaps/", {"metadata": {"name": "big"}, "data": {"a": text}}).status_code == 201
