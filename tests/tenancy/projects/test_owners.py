"""A project's owner manages its people, and cannot raise its limits."""

import pytest

from console.core.resource import status
from console.core.values.conditions import Condition
from tenancy.models import Project
from tests.support.forms import inputs, submit
from tests.support.world import Person
from tests.tenancy.conftest import on

pytestmark = pytest.mark.slow


@pytest.fixture
def owner(shop):
    person = Person("oli", shop.tenant)
    shop.admin.patch("projects/shop/", owners=["oli"])
    return person


def test_an_owner_changes_the_projects_people_and_a_member_does_not(shop, owner):
    assert shop.member.patch("projects/shop/", viewers=[]).status_code == 403
    assert owner.patch("projects/shop/", viewers=[], owners=["oli", "vic"], memberGroups=["devs"]).status_code == 200
    assert Project.objects.get().owners == ["oli", "vic"]


@pytest.mark.parametrize(
    "change", [{"clusters": on(cpu=400)}, {"networkIsolation": True}, {"containerDefaults": {"limits": {"cpu": 9}}}]
)
def test_an_owner_changes_nothing_else_of_the_project(owner, change):
    refused = owner.patch("projects/shop/", **change)
    assert (refused.status_code, "request quota" in refused.json()["detail"]) == (403, True)


def test_an_owner_neither_locks_nor_deletes_the_project(shop, owner):
    status.write(Project.objects.get(name="shop"), Condition("Ready", True))
    assert owner.api("POST", "projects/shop/lock/").status_code == 403
    assert owner.api("DELETE", "projects/shop/").status_code == 403
    page = owner.pages.get("/projects/shop/").text
    assert ("/shop/edit/" in page, "/shop/delete/" in page, "/shop/lock/" in page) == (True, False, False)


def test_an_owner_shares_the_quota_out(owner):
    owner.create("projects/", "web", parentProjectName="shop", clusters=on(cpu=1), owners=["mel"])
    assert owner.patch("projects/web/", clusters=on(cpu=4)).status_code == 200
    assert owner.patch("projects/web/", clusters=on(cpu=5)).status_code == 400
    assert {name: item["role"] for name, item in owner.get("portal/")["extension"].items()} == dict.fromkeys(
        ("shop", "web"), "owner"
    )


def test_an_owners_form_has_only_the_people(owner):
    assert not any(name.startswith(("clusters", "parent")) for name in inputs(owner, "/projects/shop/edit/"))
    assert submit(owner, "/projects/shop/edit/", viewers="").status_code == 302
    assert (Project.objects.get().viewers, Project.objects.get().limits) == ([], {"prod": {"cpu": "4"}})


def test_a_token_for_one_project_is_no_owner(owner):
    assert owner.through_token(projectName="shop").patch("projects/shop/", viewers=[]).status_code == 403


def test_an_auditor_gets_no_token_and_no_certificate_for_a_project(shop):
    auditor = Person("aud", shop.tenant)
    shop.admin.create("platforms/", "default", auditors=["aud"])
    shop.admin.create("projects/shop/namespaces/", "web", hard={"cpu": 1})
    assert auditor.try_create("tokens/", "", projectName="shop").status_code == 400
    assert auditor.api("POST", "projects/shop/namespaces/web/certificate/").status_code == 403


def test_auditors_end_with_the_platform(shop):
    shop.admin.create("platforms/", "default", auditors=["vic"])
    assert shop.viewer.get("clusters/")["count"] == 2
    shop.root.api("DELETE", "platforms/default/")
    assert shop.viewer.get("clusters/")["count"] == 0
