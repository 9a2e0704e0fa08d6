"""Work in progress, the map of nodes, and search."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.models import Cluster
from console.core.resource import status
from console.core.values.conditions import Condition
from console.site import search
from console.site.overview import node_map, progress
from nodes.models import Node, NodePool
from tests.support.world import reconcile_due

from .fleet import Fleet, fail, look


def found(person, query):
    return [hit.object.url() for hit in search.find(person.user, query, 20)]


def test_a_busy_cluster_stands_for_its_parts_and_a_stuck_one_is_not_in_progress(world):
    def shown(person=world.admin):
        return [(each.object.url(), doing) for each, doing in progress.of(person.user).shown]

    world.local_cluster("lab", workers=0)
    reconcile_due(NodePool)
    cluster = Cluster.objects.get()
    status.write(cluster, Condition("Provisioned", None, "InProgress", "Building the cluster."))
    assert shown() == [("/clusters/lab/", "Building the cluster.")]
    assert shown(world.stranger) == shown(world.member) == []

    status.write(cluster, Condition("Provisioned", True), Condition("Ready", True))
    assert "/clusters/lab/nodes/control-1/" in dict(shown())
    fail(Node.objects.get(), halted=False)
    assert "/clusters/lab/nodes/control-1/" not in dict(shown())


def test_the_map_folds_the_many_and_the_healthy_and_keeps_the_troubled(world, fleet, monkeypatch):
    monkeypatch.setattr(node_map, "MAX_CELLS", 3)
    monkeypatch.setattr(node_map, "MAX_CLUSTERS", 2)
    fleet.report("a", "b", "c", "d")
    Fleet(world, "small").report("e")
    Fleet(world, "sick").report("n10", "n9", Ready="False")
    Fleet(world, "theirs", world.stranger).report("s", Ready="False")

    drawn = node_map.of(world.admin.user)
    assert [(group.phase, group.count) for group in drawn.totals] == [("NotReady", 2), ("Ready", 5)]
    (_, _, [sick]), (_, _, [large]) = drawn.clusters
    assert sick.cells == [("n9", "/clusters/sick/nodes/n9/"), ("n10", "/clusters/sick/nodes/n10/")]
    assert (large.count, large.cells, large.url) == (4, [], "/clusters/far/nodes/?phase=Ready")
    assert (drawn.other_clusters, [group.count for group in drawn.others]) == (1, [1])


def test_search_ranks_narrows_and_keeps_to_what_one_may_see(world, fleet):
    fleet.report("old-web", "web-1", labels={"example.org/zone": "a"})
    world.admin.create("projects/", "web", members=["mel"], displayName="The shop")
    Fleet(world, "theirs", world.stranger).report("web-1")
    project, first, old = "/projects/web/", "/clusters/far/nodes/web-1/", "/clusters/far/nodes/old-web/"

    assert found(world.admin, "WEB") == [project, first, old]
    assert found(world.member, "web") == found(world.admin, "shop") == [project]
    assert (
        found(world.stranger, "web")
        == found(world.root, "theirs/web")
        == ["/clusters/theirs/nodes/web-1/?tenant=other"]
    )
    assert found(world.admin, "node web") == [first, old]
    assert found(world.admin, "example.org/zone=a old") == [old]
    Node.objects.filter(name="old-web").update(description="Old, and by the door")
    assert found(world.admin, "door") == found(world.admin, "door web") == found(world.admin, "old") == [old]
    assert found(world.admin, "%") == found(world.admin, "=(") == found(world.admin, " / ") == []
    for suffix in ("", "&suggest"):
        assert "<i>" not in world.admin.pages.get(f"/search/?q=<i>{suffix}").text
        assert first in world.admin.pages.get(f"/search/?q=web{suffix}").text


def test_the_overview_search_and_lists_take_as_many_queries_for_many_as_for_one(world, fleet):
    def queries():
        look()
        counts = []
        for url in ("/", "/search/?q=a", "/attention/", "/nodes/"):
            with CaptureQueriesContext(connection) as made:
                assert world.admin.pages.get(url).status_code == 200
            counts.append(len(made))
        return counts

    fleet.report("a", Ready="False")
    world.admin.create("clusters/", "under-way", rkeConfig={})
    for_one = queries()
    for name in ("alpha", "gamma"):
        Fleet(world, name).report("a1", "a2", Ready="False")
    world.admin.create("clusters/", "another", rkeConfig={})
    assert queries() == for_one
