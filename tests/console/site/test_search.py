import pytest

from clusters.models import Cluster, PublicEndpoint
from console.site.search import objects as search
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
    return [page.url for page in person.pages.get("/search/", {"q": query}).context["pages"]]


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


@pytest.mark.slow
def test_an_objects_pages_and_actions_are_found_for_those_who_can_use_them(world, objects):
    world.admin.patch("clusters/far/", viewers=["mel"])
    assert pages(world.admin, "far secr") == ["/clusters/far/resources/secrets/"]
    assert pages(world.admin, "DRAIN web-1") == [f"{WEB_1}drain/"]
    assert pages(world.admin, "create namespace web")[0] == f"{PROJECT}namespaces/_new/"
    assert pages(world.admin, "create project") == ["/projects/_new/"]
    assert pages(world.member, "far pods") == ["/clusters/far/resources/pods/"]
    for query in ("far secrets", "drain web-1", "delete far", "far helm", "create user", "theirs pods"):
        assert pages(world.member, query) == [], query
    assert pages(world.admin, "far snapshots") == []  # an imported cluster has none


@pytest.mark.slow
def test_a_public_address_leads_to_what_serves_it(world, objects):
    for cluster in Cluster.objects.all():
        PublicEndpoint.objects.create(
            cluster=cluster,
            source="Ingress",
            namespace="shop",
            owner="front",
            port=80,
            hostname="shop.example.org",
            own_addresses=["192.0.2.50"],
        )
    for query in ("Shop.Example.org", "192.0.2.50"):
        assert pages(world.admin, query) == ["/clusters/far/workloads/?show=endpoints&search=front"]
        assert pages(world.member, query) == []
