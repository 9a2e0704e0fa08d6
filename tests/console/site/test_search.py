from console.site import search
from tests.support.world import new_key


def found(person, query):
    return [hit.object.url() for hit in search.find(person.user, query, 20)]


def pages(person, query):
    return [page["url"] for page in person.pages.get("/search/", {"q": query}).context["pages"]]


def test_hosts_are_found_by_their_address(world):
    world.admin.create("locations/", "north")
    world.admin.create("hosts/", "r1", fqdn="192.0.2.11", location="north")
    world.admin.create("clusters/", "lab", rkeConfig={})
    login = {"address": "192.0.2.12", "user": "ops", "sshKey": new_key()}
    world.admin.create("clusters/lab/nodes/", "own", worker=True, customConfig=login)
    assert found(world.admin, "192.0.2.11") == ["/hosts/r1/"]
    assert found(world.admin, "192.0.2.12") == found(world.admin, "lab own") == ["/clusters/lab/nodes/own/"]
    assert found(world.stranger, "192.0.2") == []


def test_the_pages_that_one_may_open_are_found(world):
    assert (pages(world.admin, "audit"), pages(world.member, "audit")) == (["/audit/"], [])
    assert (pages(world.root, "replicas"), pages(world.admin, "replicas")) == (["/controlplanes/"], [])
    assert pages(world.admin, "clusters host") == ["/hostclusters/"]
    for url in pages(world.member, ""):
        assert world.member.pages.get(url).status_code == 200, url
