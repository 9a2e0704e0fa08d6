"""A project's lock covers all that is below it."""

import pytest

from tenancy.models import ImageNamespace, Project
from tenancy.registry.callers import PULL, Person
from tests.tenancy.conftest import on, work

pytestmark = pytest.mark.slow

DEEP = "projects/deep/"


@pytest.fixture
def locked(shop):
    """`shop` is locked. Below it are `team` and then `deep`, which lists vic and holds a namespace and images."""
    shop.admin.create("projects/", "team", parentProjectName="shop", clusters=on(cpu=3))
    shop.admin.create("projects/", "deep", parentProjectName="team", clusters=on(cpu=2), members=["vic"])
    shop.admin.create("projects/", "free", clusters=on())
    shop.admin.create("projects/free/namespaces/", "out", hard={"cpu": 1})
    shop.admin.create(f"{DEEP}namespaces/", "web", hard={"cpu": 1})
    shop.admin.create(f"{DEEP}imagenamespaces/", "images")
    work()
    assert shop.admin.api("POST", "projects/shop/lock/").status_code == 200
    return shop


def test_nothing_below_a_locked_project_is_made_changed_moved_or_deleted(locked):
    ada = locked.admin
    for answer in (
        *(ada.api("DELETE", f"{DEEP}{below}") for below in ("namespaces/web/", "imagenamespaces/images/", "")),
        ada.try_create(f"{DEEP}namespaces/", "more", hard={"cpu": 1}),
        ada.try_create(f"{DEEP}chartgroups/", "charts"),
        ada.try_create(f"{DEEP}apps/", "app", namespace="web", chartGroup="charts", chart="web", version="1.0.0"),
        ada.try_create(f"{DEEP}nsemigrations/", "web", destination="free"),
        ada.try_create("projects/free/nsemigrations/", "out", destination="deep"),
        ada.try_create("projects/", "deeper", parentProjectName="deep", clusters=on(cpu=1)),
        ada.patch(f"{DEEP}namespaces/web/", hard={"cpu": 2}),
        ada.patch(DEEP, members=["vic", "mel"]),
        ada.patch(DEEP, parentProjectName="free"),
        ada.patch("projects/free/", parentProjectName="deep"),
    ):
        assert (answer.status_code, "'shop' is locked" in answer.text) == (409, True), answer.request
    assert ada.patch(DEEP, members=[]).status_code == 200
    ada.api("POST", "projects/shop/unlock/")
    assert ada.api("DELETE", f"{DEEP}namespaces/web/").status_code == 202


def test_images_below_a_locked_project_are_pull_only(locked):
    rights = Person(locked.member.token).rights(f"{ImageNamespace.objects.get().prefix}/web")
    assert (rights.actions, "'shop' is locked" in rights.denial_reason) == (PULL, True)


def test_the_pages_below_a_locked_project_say_whose_lock_it_is(locked):
    for url in (f"/{DEEP}", f"/{DEEP}namespaces/web/"):
        page = locked.viewer.pages.get(url).text
        assert "Locked with the project" in page and "Create namespace" not in page and "nsemigrations/_new" not in page
    assert Project.objects.get(name="free").lock_holder is None
