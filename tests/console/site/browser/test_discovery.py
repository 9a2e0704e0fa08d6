import pytest

from clusters.kubectl import rights
from clusters.models import Cluster
from console.site.browser import discovery
from console.site.workloads import calls

pytestmark = pytest.mark.lab


def test_a_cluster_with_no_aggregated_discovery_gives_the_same_kinds(world, api_server, monkeypatch):
    world.root.create("clusters/", "far", importedConfig={"kubeconfig": api_server.kubeconfig()})
    acting = rights.acting(world.root.user, Cluster.objects.get())
    aggregated = discovery.served(acting, is_fresh=True)
    monkeypatch.setattr(discovery, "AGGREGATED", calls.JSON)
    assert discovery.served(acting, is_fresh=True) == aggregated
    assert aggregated.resources["horizontalpodautoscalers.autoscaling"].version == "v2"
