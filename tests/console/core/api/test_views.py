import pytest
from drf_spectacular.plumbing import get_doc

from clusters.models import Cluster
from console.core.api.events import EventViewSet
from console.core.models import Tenant, Token
from console.core.models.resource import Preconditions
from console.core.people.api import TenantSerializer, TenantSettings, TenantViewSet
from console.core.resource import status, writes
from console.core.values.conditions import Condition
from console.core.values.problems import Conflict
from tests.support.world import kubeconfig_text


def test_patch_merges_and_null_removes(world, labelled):
    patched = world.admin.api("PATCH", "clusters/b/", {"metadata": {"labels": {"tier": None, "new": "x"}}}).json()
    assert patched["metadata"]["labels"] == {"team": "db", "new": "x"}
    world.admin.patch("clusters/b/", description="new")
    assert world.admin.patch("clusters/b/", description=None).json()["spec"]["description"] == ""


def test_only_a_change_of_the_spec_raises_the_generation(world, labelled):
    patched = world.admin.api("PATCH", "clusters/b/", {"metadata": {"labels": {"new": "x"}}}).json()
    assert (patched["metadata"]["resourceVersion"], patched["metadata"]["generation"]) == ("2", 1)
    assert world.admin.patch("clusters/b/", description="new").json()["metadata"]["generation"] == 2


def test_status_alone_never_makes_a_version_stale(world, labelled):
    read = world.admin.get("clusters/a/")
    status.write(Cluster.objects.get(name="a"), Condition("Ready", False, "Down"))
    read["spec"]["description"] = "mine"
    assert world.admin.api("PUT", "clusters/a/", read).status_code == 200
    assert world.admin.api("PUT", "clusters/a/", read).status_code == 409


def test_put_keeps_a_secret_that_is_left_out(world):
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()})
    assert (
        world.admin.api("PUT", "clusters/far/", {"spec": {"importedConfig": {}, "description": "d"}}).status_code == 200
    )
    assert Cluster.objects.get().connection.token == "a-token"


def test_a_dry_deletion_leaves_the_cluster(world):
    world.local_cluster()
    answer = world.root.api("DELETE", "clusters/lab/?dryRun=true")
    assert (answer.status_code, answer.json()["status"]["phase"]) == (202, "Removing")
    assert Cluster.objects.get().deleted_at is None


def test_a_dry_run_shows_no_token(world):
    assert world.member.create("tokens/?dryRun=true", "ci")["status"]["token"] == ""
    assert not Token.objects.filter(name="ci").exists()


def test_a_dry_run_of_a_platform_makes_no_tenant(world):
    world.root.create("platforms/?dryRun=true", "main", tenantID="new")
    assert not Tenant.objects.filter(name="new").exists()


def test_a_write_meant_for_a_deleted_object_of_the_same_name_is_refused(world):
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


def test_docstrings_of_base_classes_stay_out_of_the_openapi_schema():
    assert get_doc(TenantViewSet) == get_doc(TenantSerializer) == get_doc(TenantSettings) == ""
    assert get_doc(EventViewSet) == "What happened, newest first."
