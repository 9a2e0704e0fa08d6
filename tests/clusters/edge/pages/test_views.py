"""The mesh and a cluster's tab, as the server renders them."""

import pytest

from clusters.edge.mesh.graph import Mesh
from clusters.edge.models import EdgeCluster
from clusters.edge.pages import tunnels
from clusters.edge.values.derived import LABELS
from console.core.resource import status
from console.site.apply import export
from nodes.models import Node
from tests.clusters.edge.meshes import add_edge_cluster, connector, mark, reconciled
from tests.support.built import built
from tests.support.forms import submit

MESH = "/edgeclusters/?show=mesh"


def press(person, url, **data):
    return person.pages.post(url, data, headers={"HX-Request": "true"})


def states(world, **which):
    listing = tunnels.list_tunnels(Mesh.of(world.tenant.pk), **which)
    return {"+".join(side.cluster.name for side in each.sides): each.state for each in listing.tunnels}


@pytest.mark.slow
def test_a_cluster_is_linked_and_its_nodes_marked_from_its_tab(world):
    built(world, "lab")
    assert "Link this cluster" in world.root.pages.get("/clusters/lab/mesh/").text
    assert "Link this cluster" not in world.admin.pages.get("/clusters/lab/mesh/").text
    assert press(world.admin, "/clusters/lab/link/").status_code == 403
    assert press(world.root, "/clusters/lab/link/").status_code == 204
    assert "already exists" in press(world.root, "/clusters/lab/link/").text

    def marked(node, role):
        answer = press(world.root, "/clusters/lab/marknode/", node=node, role=role)
        world.root.api("POST", "edgeclusters/lab/retry/")
        return answer.text or [end.name for end in reconciled("lab").tunnel_endpoints]

    assert marked("web-1", "Connector") == ["lab.connector"]
    assert marked("web-1", "EdgeNode") == ["lab.web-1"]
    assert marked("web-1", "") == []
    assert "no node named" in marked("web-9", "Connector")
    world.root.patch("clusters/lab/nodepools/web/", nodeLabels={LABELS["Connector"]: ""})
    assert "from its pool" in marked("web-1", "")

    lab = reconciled("lab")
    for url in (lab.url("edit"), f"/admin/edge/edgecluster/{lab.pk}/change/"):
        assert submit(world.root, url).status_code == 302
    assert EdgeCluster.objects.get().resource_version == lab.resource_version
    text = export.to_yaml([lab])
    assert "clusterName: lab" in text and "10.42" not in text


@pytest.mark.slow
def test_the_mesh_shows_what_is_known_of_each_tunnel(world):
    assert "No cluster is in the mesh" in world.admin.pages.get(MESH).text
    for name in ("lab", "yard"):
        built(world, name, workers=1)
    for number, node in enumerate(Node.objects.filter(cluster__name="yard"), 1):
        status.write(node, address=f"203.0.113.{number}", internal_address=f"203.0.113.{number}", pod_cidr="")
    for name in ("lab", "yard"):
        mark(world, name, "web-1", "Connector")
        world.root.create("edgeclusters/", name, clusterName=name)
    add_edge_cluster(world.admin, "far", 1)
    add_edge_cluster(world.admin, "near", 2)
    add_edge_cluster(world.stranger, "theirs", 3)
    world.admin.create("communities/", "built", members=["lab.connector", "yard.connector"])
    world.admin.create("communities/", "rest", members=["lab.connector", "far.connector", "near.connector"])
    for own, peer, state in (("lab", "yard", "Up"), ("yard", "lab", "Down")):
        entry = {"own": f"{own}.connector", "peer": f"{peer}.connector", "state": state, "message": "<b>", "since": ""}
        status.write(EdgeCluster.objects.get(name=own), tunnels=[entry])

    assert states(world) == {"lab+yard": "Down", "far+lab": "Pending", "lab+near": "Pending", "far+near": "Unknown"}
    assert states(world, community="built") == {"lab+yard": "Down"}
    assert states(world, cluster="near") == {"near+lab": "Pending", "near+far": "Unknown"}
    page = world.admin.pages.get(MESH).text
    assert page.count('class="mesh-arc') == 4 and "cannot see this tunnel" in page
    assert "&lt;b&gt;" in page and "theirs" not in page
    assert world.admin.pages.get(f"{MESH}&community=built").text.count('class="mesh-arc') == 1
    assert "theirs.connector" in world.root.pages.get(f"{MESH}&tenant=other").text
    assert world.stranger.pages.get(f"{MESH}&tenant=default").status_code == 404
    assert "lab.connector" not in world.member.pages.get(MESH).text


def test_a_large_mesh_is_truncated_and_says_so(world):
    names = []
    for number, name in enumerate(("a", "b"), 1):
        ends = [connector(name, number) | {"name": f"{name}.n{each}", "id": ""} for each in range(40)]
        world.admin.create("edgeclusters/", name, endpoints=ends)
        names += [end["name"] for end in ends]
    world.admin.create("communities/", "all", members=names)
    page = world.admin.pages.get(MESH).text
    assert page.count('<tr id="tunnel-') == 200 and "first 200" in page and "too many endpoints to draw" in page
