import pytest

from console.core.resource import writes
from tests.support.world import Person, errors, kubeconfig_text

pytestmark = pytest.mark.slow


@pytest.fixture
def kim(world):
    """kim views the cluster `prod`, and is a member of `shop` through a group. mel is a member of `web` below it."""
    person = Person("kim", world.tenant)
    writes.edit(None, person.user, lambda user: setattr(user, "groups", ["devs"]))
    world.admin.create("clusters/", "prod", importedConfig={"kubeconfig": kubeconfig_text()}, viewers=["kim"])
    limits = {"prod": {"hard": {}}}
    world.admin.create("projects/", "shop", memberGroups=["devs"], clusters=limits)
    world.admin.create("projects/", "web", parentProjectName="shop", members=["mel"], clusters=limits)
    world.admin.create("projects/web/namespaces/", "site")
    return person


def rows(person, query=""):
    items = person.get(f"access/?{query}")["items"]
    return [(item["userName"], item["role"], item["kind"], item["name"], item["groups"]) for item in items]


def test_a_cluster_lists_the_tenants_people_its_own_and_those_of_its_namespaces(world, kim):
    assert rows(world.admin, "cluster=prod") == [
        ("ada", "administrator", "Tenant", "default", []),
        ("kim", "viewer", "Cluster", "prod", []),
        ("kim", "member", "Project", "shop", ["devs"]),
        ("", "member", "Project", "shop", ["devs"]),
        ("mel", "member", "Project", "web", []),
    ]


def test_what_the_reader_cannot_see_is_not_named(world, kim):
    found = rows(world.member, "project=web&namespace=site")
    assert {(kind, name) for _, _, kind, name, _ in found} == {
        ("Tenant", "default"),
        ("Cluster", ""),
        ("Project", ""),
        ("Project", "web"),
    }
    page = world.member.pages.get("/projects/web/namespaces/site/access/").text
    assert "A project that you cannot see" in page and "/projects/shop/" not in page


def test_a_person_sees_what_they_reach_and_only_an_administrator_sees_anothers(world, kim):
    expected = [("kim", "viewer", "Cluster", "prod", []), ("kim", "member", "Project", "shop", ["devs"])]
    assert sorted(rows(kim), reverse=True) == sorted(rows(world.admin, "user=kim"), reverse=True) == expected
    assert "Through devs" in kim.pages.get("/users/kim/access/").text
    assert world.member.api("GET", "access/?user=kim").status_code == 404


def test_an_owner_of_local_hosts_is_not_said_to_change_them(world):
    world.local_cluster("lab", owners=["mel"])
    assert all(
        "only a superuser changes it" in item["rights"] for item in world.admin.get("access/?cluster=lab")["items"]
    )


@pytest.mark.parametrize(("query", "field"), [("user=kim&cluster=prod", "cluster"), ("namespace=site", "namespace")])
def test_a_question_names_one_thing(world, kim, query, field):
    assert errors(world.admin.api("GET", f"access/?{query}")).keys() == {field}
