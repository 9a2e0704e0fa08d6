"""Orders of events that could lose a cluster or leave it stuck. No machine is made."""

import pytest
from lightkube.resources import core_v1

from clusters.kube.connection import Connection
from clusters.models import Cluster
from console.core.reconcile import loop
from console.core.resource import status, writes
from console.core.values.conditions import Condition
from nodes.models import Node, NodePool
from nodes.status.mirror import NodeMirror
from tests.support.waiting import free_port
from tests.support.world import reconcile_due


@pytest.fixture
def cluster(world):
    """Its machines are recorded as up."""
    world.local_cluster(workers=1)
    reconcile_due(NodePool)
    for node in Node.objects.all():
        status.write(node, Condition("Saved", True))
    return Cluster.objects.get()


@pytest.mark.slow
def test_the_build_does_not_start_on_a_pool_that_is_being_deleted(world, cluster):
    assert world.root.api("DELETE", "clusters/lab/nodepools/control/").status_code == 202
    reconcile_due(Cluster)
    cluster.refresh_from_db()
    assert (cluster.build_started, cluster.outcome.message) == (False, "Waiting for control-1 to be removed.")


@pytest.mark.slow
def test_an_edit_read_before_the_engine_saved_the_connection_keeps_it(cluster):
    status.write(Cluster.objects.get(), **Connection(server="https://new.invalid").columns())
    cluster.description = "edited"
    writes.save(None, cluster)
    assert Cluster.objects.get().connection.server == "https://new.invalid"


@pytest.mark.slow
def test_a_node_deleted_with_kubectl_while_unready_is_registered_again(cluster):
    Node.objects.update(pod_cidr="10.42.0.0/24", applied={"kubelet": "a", "registration": "b", "containerd": "c"})
    mirror, seen = NodeMirror(cluster.uid), core_v1.Node.from_dict({"metadata": {"name": "web-1"}})
    mirror.observe(seen, deleted=False)
    mirror.flush()()
    Cluster.objects.update(due_at=None)
    mirror.observe(seen, deleted=True)
    mirror.flush()()
    assert Node.objects.get(name="web-1").applied == {"containerd": "c"}
    assert Cluster.objects.get().due_at


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_with_the_api_server_down_only_the_last_step_of_a_removal_blocks(world, cluster):
    status.write(cluster, **Connection(server=f"https://127.0.0.1:{free_port()}", trusted=True).columns())
    Node.objects.update(pod_cidr="10.42.0.0/24")
    route, node = "clusters/lab/nodes/web-1/", Node.objects.get(name="web-1")
    world.root.api("DELETE", route)
    assert "under way" in world.root.api("DELETE", f"{route}?force=true").json()["detail"]
    for step in ("Draining", "Leaving the cluster"):
        loop.queue.wake(node)
        loop.reconcile(Node, node.pk)
        node.refresh_from_db()
        assert node.outcome.message.startswith(f"{step}: Cannot reach")
        status.write(node, drain={**node.drain, "startedAt": "2020-01-01T00:00:00Z"})  # its timeout passes
    assert node.condition("Drained").reason == "Skipped"
    world.root.api("POST", "clusters/lab/retry/")
    assert loop.claim(Node, node.pk)


@pytest.mark.slow
def test_the_watcher_cannot_add_a_second_node_of_the_same_name(cluster):
    duplicate = Node(tenant=cluster.tenant, cluster=cluster, name="web-1", imported=True)
    Node.objects.bulk_create([duplicate], ignore_conflicts=True)
    assert [node.name for node in Node.objects.all()] == ["control-1", "web-1"]


def test_a_cluster_that_never_had_a_local_host_goes_back_to_its_administrators(world):
    world.root.create("nodetemplates/", "hosts", driver="local")
    world.admin.create("clusters/", "c", rkeConfig={})
    world.root.create("clusters/c/nodepools/", "p", nodeTemplateName="hosts", quantity=0)
    world.root.api("DELETE", "clusters/c/nodepools/p/")
    assert world.admin.patch("clusters/c/", description="mine again").status_code == 200
