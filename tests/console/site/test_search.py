import pytest

from console.site import search
from nodes.models import Node
from tests.support.imported_cluster import ImportedCluster
from tests.support.world import new_key

PROJECT = "/projects/web/"
WEB_1 = "/clusters/far/nodes/web-1/"
OLD_WEB = "/clusters/far/nodes/old-web/"


@pytest.fixture
def objects(world, fleet):
    fleet.report("old-web", "web-1", labels={"example.org/zone": "a"})
    world.admin.create("projects/", "web", members=["mel"], displayName="The shop")
    ImportedCluster(world, "theirs", world.stranger).report("web-1")


def found(person, query):
    return [hit.object.url() for hit in search.find(person.user, query, 20)]


def pages(person, query):
    return [page["url"] for page in person.pages.get("/search/", {"q": query}).context["pages"]]


@pytest.mark.slow
def test_hosts_are_found_by_their_address(world):
    world.admin.create("locations/", "north")
    world.admin.create("hosts/", "r1", fqdn="192.0.2.11", location="north")
    world.admin.create("clusters/", "lab", rkeConfig={})
    login = {"address": "192.0.2.12", "user": "ops", "sshKey": new_key()}
    world.admin.create("clusters/lab/nodes/", "own", worker=True, customConfig=login)
    assert found(world.admin, "192.0.2.11") == ["/hosts/r1/"]
    assert found(world.admin, "192.0.2.12") == found(world.admin, "lab own") == ["/clusters/lab/nodes/own/"]
    assert found(world.stranger, "192.0.2") == []


@pytest.mark.slow
def test_the_pages_that_one_may_open_are_found(world):
    assert (pages(world.admin, "audit"), pages(world.member, "audit")) == (["/audit/"], [])
    assert (pages(world.root, "replicas"), pages(world.admin, "replicas")) == (["/controlplanes/"], [])
    assert pages(world.admin, "clusters host") == ["/hostclusters/"]
    for url in pages(world.member, ""):
        assert world.member.pages.get(url).status_code == 200, url


def test_an_exact_name_ranks_first_and_then_a_prefix(world, objects):
    assert found(world.admin, "WEB") == [PROJECT, WEB_1, OLD_WEB]


def test_users_find_only_what_they_may_see(world, objects):
    assert found(world.member, "web") == [PROJECT]
    assert found(world.stranger, "web") == ["/clusters/theirs/nodes/web-1/?tenant=other"]


def test_a_parent_kind_or_label_narrows_the_search(world, objects):
    assert found(world.root, "theirs/web") == ["/clusters/theirs/nodes/web-1/?tenant=other"]
    assert found(world.admin, "node web") == [WEB_1, OLD_WEB]
    assert found(world.admin, "example.org/zone=a old") == [OLD_WEB]


def test_display_names_and_descriptions_are_searched(world, objects):
    assert found(world.admin, "shop") == [PROJECT]
    Node.objects.filter(name="old-web").update(description="Old, and by the door")
    assert found(world.admin, "door") == found(world.admin, "door web") == found(world.admin, "old") == [OLD_WEB]


def test_wildcards_and_malformed_queries_find_nothing(world, objects):
    assert found(world.admin, "%") == found(world.admin, "=(") == found(world.admin, " / ") == []


@pytest.mark.slow
def test_the_page_and_its_suggestions_link_to_hits_and_escape_the_query(world, objects):
    for suffix in ("", "&suggest"):
        assert "<i>" not in world.admin.pages.get(f"/search/?q=<i>{suffix}").text
        assert WEB_1 in world.admin.pages.get(f"/search/?q=web{suffix}").text
