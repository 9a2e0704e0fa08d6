"""A page that destroys a machine names it and asks for confirmation first."""

import re

import pytest

from clusters.kube.connection import Connection
from clusters.models import Cluster
from console.core.resource import losses, status
from console.core.values.conditions import Condition
from nodes.models import Node, NodePool
from tests.support.api_server import ADMIN_TOKEN
from tests.support.built import built
from tests.support.forms import inputs, submit
from tests.support.objects import pod_object
from tests.support.world import reconcile_due

POOL = "/clusters/c/nodepools/web/"


def node_names():
    reconcile_due(NodePool)
    return sorted(Node.objects.filter(deleted_at=None, pool__name="web").values_list("name", flat=True))


def consent_in(page):
    assert page.status_code in (200, 400)
    return re.search(r'<input[^>]*name="consent"[^>]*value="(\w+)"', page.text)[1]


@pytest.mark.slow
def test_the_shrink_page_removes_exactly_the_node_that_it_named(world):
    built(world)
    assert f'href="{POOL}shrink/?next=/clusters/c/"' in world.root.pages.get("/clusters/c/").text
    assert "Remove web-2 from the pool web?" in world.root.pages.get(f"{POOL}shrink/").text
    world.root.pages.post(f"{POOL}shrink/")
    assert node_names() == ["web-1", "web-2"]

    answer = inputs(world.root, f"{POOL}shrink/?next=/clusters/c/")
    status.write(Node.objects.get(name="web-1"), Condition("Ready", False))
    for _ in range(2):
        assert world.root.pages.post(f"{POOL}shrink/", answer).url == "/clusters/c/"
    assert (node_names(), NodePool.objects.get(name="web").quantity) == (["web-1"], 1)
    assert "nowhere to run" in world.root.pages.get(f"{POOL}shrink/").text


def test_the_shrink_page_refuses_to_remove_the_last_etcd_node(world):
    built(world)
    page = world.root.pages.get("/clusters/c/nodepools/control/shrink/").text
    assert "would have no etcd node" in page and "btn-danger" not in page


@pytest.mark.lab
@pytest.mark.django_db(transaction=True)
def test_the_shrink_page_lists_the_nodes_pods(world, api_server):
    connection = Connection(server=api_server.url, ca=api_server.authority.certificate, token=ADMIN_TOKEN, trusted=True)
    status.write(built(world), **connection.columns())
    api_server.kubectl.create(pod_object("lone", "web-2", owner=None), pod_object("elsewhere", "web-1"))
    page = world.root.pages.get(f"{POOL}shrink/").text
    assert "default/lone" in page and "Lost: it has no controller" in page and "default/elsewhere" not in page


@pytest.mark.slow
def test_a_lower_quantity_in_the_form_is_saved_only_with_consent_to_those_nodes(world):
    built(world, workers=3)
    asked = submit(world.root, f"{POOL}edit/", quantity=2)
    assert "Saving removes the node web-3 and its machine." in asked.text
    more = submit(world.root, f"{POOL}edit/", quantity=1, consent=consent_in(asked))
    assert "web-2" in more.text and len(node_names()) == 3
    assert submit(world.root, f"{POOL}edit/", quantity=1, consent=consent_in(more)).status_code == 302
    assert node_names() == ["web-1"]
    assert submit(world.root, f"{POOL}edit/", quantity=2).status_code == 302


@pytest.mark.slow
def test_a_lower_quantity_in_the_admin_needs_consent_too(world):
    built(world)
    url = f"/admin/nodes/nodepool/{NodePool.objects.get(name='web').pk}/change/"
    asked = submit(world.root, url, quantity=1)
    assert len(node_names()) == 2
    submit(world.root, url, quantity=1, consent=consent_in(asked))
    assert node_names() == ["web-1"]


@pytest.mark.slow
def test_replacing_nodes_names_them_first(world):
    built(world)
    world.root.patch("nodetemplates/hosts/", engineEnv={"A": "b"})
    reconcile_due(NodePool)
    assert re.search('hx-confirm="Drain and destroy web-2, web-1\\?', world.root.pages.get(POOL).text)


@pytest.mark.parametrize(
    ("column", "before", "after", "lost"),
    [
        ("aks_config", {"nodePools": [{"name": "a"}]}, {"nodePools": []}, ["the pool a with all its machines"]),
        ("aks_config", {"nodePools": [{"name": "a"}]}, {"nodePools": [], "attach": True}, []),
        (
            "aks_config",
            *({"nodePools": [{"name": "a", "count": n}]} for n in (3, 2)),
            ["all but 2 of the machines of the pool a"],
        ),
        ("aks_config", *({"nodePools": [{"name": "a", "count": n}]} for n in (2, 3)), []),
        (
            "gke_config",
            *({"updateConfig": {"nodeCount": n}} for n in (3, 1)),
            ["all but 1 of the machines of the first pool in each zone"],
        ),
        ("gke_config", {}, {"machineType": "e2-small"}, ["the machines of the first pool, which new ones replace"]),
        (
            "cluster_api_config",
            *({"nodePools": [{"name": "a", "replicas": n}]} for n in (3, 1)),
            ["2 of the 3 machines of the pool a"],
        ),
    ],
)
def test_an_edit_of_a_clusters_pools_says_what_it_destroys(column, before, after, lost):
    provider, state = {
        "aks_config": (Cluster.AKS, {"started": True, "pools": ["a"]}),
        "gke_config": (Cluster.GKE, {"started": True, "pools": ["a"]}),
        "cluster_api_config": (Cluster.CLUSTER_API, {"pools": [{"name": "a", "kind": "MachineDeployment"}]}),
    }[column]
    old, new = (Cluster(provider_name=provider, hosted_state=state, **{column: config}) for config in (before, after))
    assert losses.of(old, new) == lost
