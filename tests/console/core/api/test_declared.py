import pytest

from tenancy.models import Project
from tests.support.world import errors


@pytest.mark.parametrize("query", ["dryRun", "dryRun=", "dryRun=All", "dryrun=true", "dry_run=1", "dryRun=1&dryRun=0"])
def test_a_malformed_dry_run_parameter_is_refused(world, query):
    assert errors(world.root.api("DELETE", f"users/mel/?{query}"))
    assert world.root.get("users/mel/")


def test_a_dry_run_that_is_false_is_real(world):
    assert world.root.api("DELETE", "users/mel/?dryRun=False").status_code == 204
    assert world.root.api("GET", "users/mel/").status_code == 404


def test_a_misspelt_tenant_parameter_deletes_nothing(world):
    world.admin.create("projects/", "shop")
    assert "Did you mean 'tenant'?" in errors(world.root.api("DELETE", "projects/shop/?tenantID=other"))["tenantID"]
    assert Project.objects.get().deleted_at is None


@pytest.mark.parametrize("route", ["nodedrivers/", "tenants/other/", "portal/"])
def test_a_tenant_that_does_not_exist_is_named(world, route):
    assert world.root.api("GET", f"{route}?tenant=nowhere").json()["detail"] == "There is no tenant named 'nowhere'."
