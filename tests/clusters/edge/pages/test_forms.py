from clusters.edge.models import Community, EdgeCluster
from tests.clusters.edge.meshes import add_edge_cluster, connector, reconciled
from tests.support.forms import submit


def test_the_edge_cluster_form_takes_a_row_for_each_endpoint(world):
    row = {key: ", ".join(each) if isinstance(each, list) else each for key, each in connector("far", 1).items()}
    rows = {f"endpoints-{key}": ["", each] for key, each in (row | {"name": "connector"}).items()}
    wrong = submit(world.admin, "/edgeclusters/_new/", name="far", **rows, **{"endpoints-port": ["", "many"]})
    assert "Endpoint 1, port" in wrong.text and 'value="192.0.2.1"' in wrong.text
    assert submit(world.admin, "/edgeclusters/_new/", name="far", cidrs="10.101.0.0/16\r\n", **rows).status_code == 302
    assert EdgeCluster.objects.get().endpoints == [connector("far", 1)] and reconciled("far").state == "Active"


def test_the_community_form_takes_existing_and_future_members(world):
    add_edge_cluster(world.admin, "far", 1)
    submit(world.admin, "/communities/_new/", name="all", members=["far.connector", " later.connector", ""])
    assert Community.objects.get().members == ["far.connector", "later.connector"]
    submit(world.admin, "/communities/all/edit/", members=None)
    assert Community.objects.get().members == []
