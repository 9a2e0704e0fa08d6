"""How the watcher stores an outage."""

import pytest

from clusters.watch import health
from console.core.resource import status
from console.core.values.conditions import Condition
from tests.support.imported_cluster import ImportedCluster

pytestmark = pytest.mark.slow

CAUSE = ("Unreachable", "Cannot reach it.")


def test_an_outage_that_was_overwritten_or_has_a_new_cause_is_stored_again(world):
    fleet = ImportedCluster(world)
    cluster = fleet.cluster
    for reason, message in (CAUSE, CAUSE, ("Unreachable", "No route."), ("ProxyFailed", "No route.")):
        fleet.report("a")
        assert health.record_outage(cluster.pk, reason, message)
        fleet.mirror.lost()()
        cluster.refresh_from_db()
        ready = cluster.condition("Ready")
        assert (cluster.phase, ready.reason, cluster.ready_node_count) == ("Unavailable", reason, 0)
        assert ready.message.startswith(message)
        assert cluster.nodes.get().condition("Ready").reason == "ClusterUnreachable"
        if (reason, message) == CAUSE:
            status.write(cluster, Condition("Ready", True))
        fleet.mirror = type(fleet.mirror)(cluster.pk)
