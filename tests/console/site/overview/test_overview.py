"""The overview's work in progress and its map of nodes."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.models import Cluster
from console.core.resource import status
from console.core.values.conditions import Condition
from console.site.overview import node_map, progress
from nodes.models import Node, NodePool
from tests.support.imported_cluster import ImportedCluster, mark_failed, open_item_titles
from tests.support.world import reconcile_due


@pytest.mark.slow
def test_a_busy_cluster_stands_for_its_parts_and_a_stuck_one_is_not_in_progress(world):
    def shown(person=world.admin):
        return [(summary.object.url(), activity) for summary, activity in progress.for_user(person.user).shown]

    world.local_cluster("lab", workers=0)
    reconcile_due(NodePool)
    cluster = Cluster.objects.get()
    status.write(cluster, Condition("Provisioned", None, "InProgress", "Building the cluster."))
    assert shown() == [("/clusters/lab/", "Building the cluster.")]
    assert shown(world.stranger) == shown(world.member) == []

    status.write(cluster, Condition("Provisioned", True), Condition("Ready", True))
    assert "/clusters/lab/nodes/control-1/" in dict(shown())
    mark_failed(Node.objects.get(), halted=False)
    assert "/clusters/lab/nodes/control-1/" not in dict(shown())


def test_the_map_summarizes_large_and_healthy_clusters_and_draws_unhealthy_nodes(world, fleet, monkeypatch):
    monkeypatch.setattr(node_map, "MAX_CELLS", 3)
    monkeypatch.setattr(node_map, "MAX_CLUSTERS", 2)
    fleet.report("a", "b", "c", "d")
    ImportedCluster(world, "small").report("e")
    ImportedCluster(world, "sick").report("n10", "n9", Ready="False")
    ImportedCluster(world, "theirs", world.stranger).report("s", Ready="False")

    drawn = node_map.for_user(world.admin.user)
    assert [(group.phase, group.count) for group in drawn.totals] == [("NotReady", 2), ("Ready", 5)]
    (_, _, [sick]), (_, _, [large]) = drawn.clusters
    assert sick.cells == [("n9", "/clusters/sick/nodes/n9/"), ("n10", "/clusters/sick/nodes/n10/")]
    assert (large.count, large.cells, large.url) == (4, [], "/clusters/far/nodes/?phase=Ready")
    assert (drawn.other_clusters, [group.count for group in drawn.others]) == (1, [1])


@pytest.mark.slow
def test_the_overview_search_and_lists_take_as_many_queries_for_many_as_for_one(world, fleet):
    def queries():
        open_item_titles()
        counts = []
        for url in ("/", "/search/?q=a", "/attention/", "/nodes/"):
            with CaptureQueriesContext(connection) as captured:
                assert world.admin.pages.get(url).status_code == 200
            counts.append(len(captured))
        return counts

    fleet.report("a", Ready="False")
    world.admin.create("clusters/", "under-way", rkeConfig={})
    for_one = queries()
    for name in ("alpha", "gamma"):
        ImportedCluster(world, name).report("a1", "a2", Ready="False")
    world.admin.create("clusters/", "another", rkeConfig={})
    assert queries() == for_one
