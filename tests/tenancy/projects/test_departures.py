"""Someone who is taken off a project, and whom a sub-project still lists."""

import pytest

from console.core.models import User
from tests.support.world import errors

REMOVE, KEEP = "projects/shop/removebelow/", "projects/shop/keepbelow/"


@pytest.fixture
def tree(shop):
    shop.admin.create("projects/", "team", parentProjectName="shop", members=["mel", "vic"], viewerGroups=["eng"])
    shop.admin.create("projects/", "deep", parentProjectName="team", viewers=["mel"])
    shop.admin.create("projects/", "bank", members=["mel"])
    return shop


def still_listed(world):
    return world.admin.get("projects/shop/")["status"]["stillListedBelow"]


def seen_by(person):
    return [each["metadata"]["name"] for each in person.get("projects/")["items"]]


@pytest.mark.slow
def test_remove_everywhere_removes_a_user_from_sub_projects_even_under_a_lock(tree):
    assert still_listed(tree) == []
    tree.admin.api("POST", "projects/shop/lock/")
    page = tree.admin.pages.post("/projects/shop/role/", {"person": "mel", "role": ""}, follow=True).text
    assert "mel lost a role here, and still has one in a sub-project" in page and "Remove everywhere" in page
    assert "Remove everywhere" in tree.admin.pages.get("/projects/shop/").text
    assert "Remove everywhere" not in tree.viewer.pages.get("/projects/shop/people/").text
    assert still_listed(tree) == [{"userName": "mel", "projects": ["deep", "team"]}]

    assert tree.viewer.pages.post(f"/{REMOVE}", {"userName": "mel"}).status_code == 403
    for _ in range(2):
        page = tree.admin.pages.post(f"/{REMOVE}", {"userName": "mel", "groupName": ""}, follow=True).text
        assert "Remove everywhere" not in page
    assert seen_by(tree.member) == ["bank"]
    assert tree.admin.get("projects/team/")["spec"]["members"] == ["vic"]


def test_a_demoted_member_is_reported_where_they_are_still_a_member(tree):
    tree.admin.patch("projects/shop/", members=[], viewers=["mel", "vic"])
    assert still_listed(tree) == [{"userName": "mel", "projects": ["team"]}]
    assert tree.admin.api("POST", KEEP, {"userName": "mel"}).json()["status"]["stillListedBelow"] == []
    assert tree.admin.get("projects/team/")["spec"]["members"] == ["mel", "vic"]


def test_a_removed_group_is_reported_and_removed_like_a_user(tree):
    tree.admin.patch("projects/shop/", memberGroups=["eng"])
    tree.admin.patch("projects/shop/", memberGroups=[])
    assert still_listed(tree) == [{"groupName": "eng", "projects": ["team"]}]
    assert tree.admin.api("POST", REMOVE, {"groupName": "eng"}).json()["status"]["stillListedBelow"] == []
    assert tree.admin.get("projects/team/")["spec"]["viewerGroups"] == []


@pytest.mark.slow
def test_someone_who_stays_through_a_group_is_still_named(tree):
    User.objects.filter(name="mel").update(groups=["eng"])
    tree.admin.patch("projects/shop/", members=[])
    tree.admin.api("POST", REMOVE, {"userName": "mel"})
    assert still_listed(tree) == [{"userName": "mel", "projects": ["team"]}]
    assert "A group lets them into" in tree.admin.pages.get("/projects/shop/people/").text


@pytest.mark.parametrize(
    "body", [{}, {"userName": "mell"}, {"groupName": "enh"}, {"userName": "mel", "groupName": "eng"}]
)
def test_a_removal_that_names_nobody_is_refused(tree, body):
    assert errors(tree.admin.api("POST", REMOVE, body))


def test_a_misspelt_role_removes_nobody(tree):
    page = tree.admin.pages.post("/projects/shop/role/", {"person": "mel", "role": "membr"}, follow=True).text
    assert "Choose owner, member or viewer" in page and tree.admin.get("projects/shop/")["spec"]["members"] == ["mel"]
