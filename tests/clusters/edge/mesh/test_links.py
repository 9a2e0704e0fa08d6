"""Managed clusters in a mesh, and what the installers are given."""

from datetime import timedelta

import pytest
from cryptography import x509
from django.utils import timezone

from clusters.edge.mesh import links
from clusters.edge.models import Certificate, Community, EdgeCluster
from clusters.edge.pki import signing
from clusters.edge.values.derived import LABELS
from clusters.models import Cluster
from console.core.models import Event
from console.core.outcomes import Retry
from console.core.reconcile import loop
from console.core.resource import status, writes
from console.core.values.conditions import Condition
from nodes.models import Node
from tests.clusters.edge.meshes import add_edge_cluster, connector, mark, reconciled
from tests.support.built import built
from tests.support.world import errors, kubeconfig_text


@pytest.fixture
def lab(world):
    """Its nodes are control-1, web-1 and web-2, numbered from 1. The first worker is its connector."""
    built(world, "lab")
    mark(world, "lab", "web-1", "Connector")
    world.root.create("edgeclusters/", "lab", clusterName="lab")
    return reconciled("lab")


@pytest.fixture
def joined(world, lab):
    add_edge_cluster(world.admin, "far", 1)
    world.admin.create("communities/", "all", members=["lab.connector", "far.connector"])
    return reconciled("lab")


@pytest.fixture
def committing(django_capture_on_commit_callbacks):
    return lambda: django_capture_on_commit_callbacks(execute=True)


def is_awake(edge_cluster):
    return EdgeCluster.objects.filter(loop.queue.CLAIMABLE, pk=edge_cluster.pk).exists()


def pairs(edge_cluster):
    return [(link.own.name, link.peer.name) for link in links.links_of(edge_cluster)]


@pytest.mark.slow
def test_a_built_clusters_endpoints_are_derived_from_its_nodes(world, lab, committing):
    assert lab.cidrs == ["10.42.0.0/16", "10.43.0.0/16"]
    assert lab.endpoints == [
        {
            "id": "C=CN, O=fabedge.io, CN=lab.connector",
            "name": "lab.connector",
            "type": "Connector",
            "publicAddresses": ["198.51.100.2"],
            "subnets": ["10.42.0.0/16", "10.43.0.0/16"],
            "nodeSubnets": ["198.51.100.1", "198.51.100.2", "198.51.100.3"],
        }
    ]
    with committing():
        mark(world, "lab", "web-2", "EdgeNode")
    hub, spoke = reconciled("lab").tunnel_endpoints
    assert "10.42.3.0/24" not in hub.subnets and "198.51.100.3" not in hub.node_subnets
    assert (spoke.name, spoke.type, spoke.subnets) == ("lab.web-2", "EdgeNode", ("10.42.3.0/24",))
    with committing():
        status.write(Node.objects.get(name="web-1"), address="203.0.113.9")
    assert reconciled("lab").tunnel_endpoints[0].public_addresses == ("203.0.113.9",)
    with committing():
        assert world.root.api("DELETE", "clusters/lab/nodes/web-2/").status_code == 202
    assert [end.name for end in reconciled("lab").tunnel_endpoints] == ["lab.connector"]


@pytest.mark.slow
def test_public_addresses_come_from_a_pools_label_and_fabedges_annotation(world, lab, committing):
    annotations = {"fabedge.io/node-public-addresses": "VPN.example.org, 203.0.113.7,$(id),127.0.0.1"}
    with committing():
        world.root.patch("clusters/lab/nodepools/web/", nodeLabels={LABELS["Connector"]: ""})
        world.root.patch("clusters/lab/nodes/web-2/", desiredNodeAnnotations=annotations)
    assert reconciled("lab").tunnel_endpoints[0].public_addresses == ("198.51.100.2", "vpn.example.org", "203.0.113.7")


@pytest.mark.slow
def test_derived_fields_cannot_be_entered_and_survive_a_put(world, lab):
    assert "fills this in" in errors(world.root.patch(lab.url(), cidrs=["10.9.0.0/16"]))["spec.cidrs"]
    assert "fills this in" in errors(world.root.patch(lab.url(), endpoints=[connector("lab", 1)]))["spec.endpoints"]
    assert "itself" in errors(world.root.patch(lab.url(), token="t" * 20))["spec.token"]
    assert world.root.api("POST", lab.url("token")).status_code == 409
    read = world.root.get(lab.url())
    for body in (read, {"spec": {"clusterName": "lab"}}):
        assert world.root.api("PUT", lab.url(), body).json() == read
    assert "already" in errors(world.root.try_create("edgeclusters/", "again", clusterName="lab"))["spec.clusterName"]


def test_only_a_superuser_links_or_changes_a_local_cluster(world):
    built(world, "lab")
    assert world.admin.try_create("edgeclusters/", "lab", clusterName="lab").status_code == 403
    assert "spec.clusterName" in errors(world.stranger.try_create("edgeclusters/", "lab", clusterName="lab"))
    world.root.create("edgeclusters/", "lab", clusterName="lab")
    assert "Mark a node" in reconciled("lab").status_message
    for method, below in (("PATCH", ""), ("DELETE", ""), ("POST", "revoke/")):
        assert world.admin.api(method, f"edgeclusters/lab/{below}", {}).status_code == 403


@pytest.mark.parametrize(
    "changes",
    [{"subnets": ["198.51.100.0/25"]}, {"nodeSubnets": ["198.51.100.3"]}, {"nodeSubnets": ["10.42.200.1"]}],
)
def test_no_range_may_cover_a_linked_clusters_nodes(world, lab, changes):
    refused = world.admin.try_create("edgeclusters/", "far", endpoints=[connector("far", 1, **changes)])
    [message] = errors(refused).values()
    assert "'far'" in message and "'lab'" in message


@pytest.mark.slow
def test_a_node_that_comes_up_inside_a_peers_range_cuts_the_link(world, joined, committing):
    with committing():
        status.write(Node.objects.get(name="web-2"), internal_address="10.101.0.7")
    lab = reconciled("lab")
    assert (lab.state, pairs(lab)) == ("Degraded", [])
    assert "of 'lab' overlaps the range 10.101.0.0/16 of 'far'" in lab.status_message


def test_an_imported_cluster_asks_for_its_ranges(world):
    world.admin.create("clusters/", "own", importedConfig={"kubeconfig": kubeconfig_text()})
    cluster = Cluster.objects.get(name="own")
    for number, role in enumerate(("Connector", "EdgeNode")):
        Node.objects.create(
            tenant=world.tenant,
            cluster=cluster,
            name=f"n{number}",
            imported=True,
            **dict.fromkeys(("address", "internal_address"), f"192.0.2.{number + 1}"),
            node_labels={LABELS[role]: "true"},
            internal_spec={"podCIDR": f"10.8.{number}.0/24"},
        )
    world.admin.create("edgeclusters/", "own", clusterName="own")
    own = reconciled("own")
    assert (own.state, own.tunnel_endpoints[0].subnets) == ("Waiting", ("10.8.0.0/24",))
    assert "pod and service ranges" in own.status_message
    assert world.admin.patch(own.url(), cidrs=["10.8.0.0/22", "10.96.0.0/12"]).status_code == 200
    own = reconciled("own")
    assert (own.state, own.tunnel_endpoints[0].subnets) == ("Active", ("10.8.0.0/24", "10.8.2.0/23", "10.96.0.0/12"))


@pytest.mark.slow
def test_links_are_complete_pairs_that_share_a_community(world, joined):
    add_edge_cluster(world.admin, "lab2", 2, subnets=["10.102.0.0/16", "fd00:2::/64"], port=4500)
    add_edge_cluster(world.admin, "half", 3, publicAddresses=[])
    add_edge_cluster(world.admin, "apart", 4)
    add_edge_cluster(world.stranger, "foreign", 5)
    members = [f"{name}.connector" for name in ("lab", "lab2", "half", "foreign", "far")]
    world.admin.create("communities/", "more", members=members)
    assert pairs(joined) == [("lab.connector", "far.connector"), ("lab.connector", "lab2.connector")]
    peer = links.links_of(joined)[1].peer
    assert (peer.subnets, peer.port) == (("10.102.0.0/16",), 4500)
    world.root.api("DELETE", joined.url())
    assert pairs(joined) == []
    assert ("far.connector", "lab.connector") not in pairs(EdgeCluster.objects.get(name="far"))


@pytest.mark.slow
def test_only_changes_that_affect_a_link_wake_the_edge_cluster(world, joined, committing):
    links.issue(EdgeCluster.objects.get(name="far"), "far.connector")
    node = Node.objects.get(name="web-1")
    changes = [
        lambda: world.admin.patch("communities/all/", members=["far.connector"]),
        lambda: world.admin.patch("edgeclusters/far/", endpoints=[connector("far", 1, port=4500)]),
        lambda: world.admin.api("POST", "edgeclusters/far/revoke/"),
        lambda: status.write(node, Condition("Ready", False)),
        lambda: world.admin.api("DELETE", "communities/all/"),
        lambda: world.admin.api("DELETE", "edgeclusters/far/"),
    ]
    for number, change in enumerate(changes):
        assert not is_awake(reconciled("lab"))
        with committing():
            change()
        assert is_awake(joined), number
    reconciled("lab")
    with committing():
        status.write(node, requested={"cpu": "1"})
        add_edge_cluster(world.stranger, "foreign", 5)
    assert not is_awake(joined)


@pytest.mark.slow
def test_installers_see_current_endpoints_and_their_tunnels_show(world, joined, committing):
    seen = []

    def install(edge_cluster, run):
        seen.append(len(edge_cluster.tunnel_endpoints))
        tunnel = {"own": "lab.connector", "peer": "far.connector", "state": "Down", "message": "", "since": ""}
        run.write(Condition("Linked", True), tunnels=[tunnel])
        return 5

    links.installers.append(install)
    with committing():
        mark(world, "lab", "web-2", "EdgeNode")
    lab = reconciled("lab")
    assert set(seen) == {2} and lab.due_at < timezone.now() + timedelta(seconds=6)
    shown = world.admin.get(lab.url())["status"]
    assert (shown["phase"], shown["tunnels"][0]["state"]) == ("Degraded", "Down")


@pytest.mark.slow
def test_certificates_are_recorded_renewed_and_revoked(world, lab):
    pem, key = links.issue(lab, "lab.connector")
    certificate, authority = signing.load_certificate(pem), signing.load_certificate(links.authority_of(lab))
    certificate.verify_directly_issued_by(authority)
    assert [each.value for each in certificate.subject] == ["CN", "fabedge.io", "lab.connector"]
    assert "PRIVATE KEY" in key and links.is_current(lab, pem)
    assert not links.is_current(add_edge_cluster(world.admin, "far", 1), pem) and not links.is_current(lab, "")
    with pytest.raises(ValueError, match="not an endpoint"):
        links.issue(lab, "far.connector")

    before = links.revocation_list(lab)
    old, _ = links.issue(lab, "lab.connector")
    Certificate.objects.filter(pk=lab.certificates.first().pk).update(created_at=timezone.now() - timedelta(days=8000))
    assert not links.is_current(lab, old) and links.revocation_list(lab) == before

    answer = world.root.api("POST", lab.url("revoke"), {"serial": f"{certificate.serial_number:X}"})
    assert [each["state"] for each in answer.json()["items"]] == ["Valid", "Revoked"]
    listed = x509.load_pem_x509_crl(links.revocation_list(lab).encode())
    assert [each.serial_number for each in listed] == [certificate.serial_number]
    assert listed.is_signature_valid(authority.public_key()) and not links.is_current(lab, pem)
    assert listed.extensions.get_extension_for_class(x509.CRLNumber).value.crl_number == 2


@pytest.mark.slow
def test_removing_an_endpoint_revokes_its_certificates(world, lab, committing):
    pem, _ = links.issue(lab, "lab.connector")
    with committing():
        world.root.patch("clusters/lab/nodes/web-1/", desiredNodeLabels=None)
    assert reconciled("lab").endpoints == [] and not links.is_current(lab, pem)


@pytest.mark.slow
@pytest.mark.parametrize("hosts_answer", [True, False])
def test_deleting_a_cluster_takes_it_out_of_the_mesh(world, joined, hosts_answer):
    asked = []

    def install(edge_cluster, run):
        asked.append((bool(edge_cluster.deleted_at), links.links_of(edge_cluster)))
        if not hosts_answer:
            raise Retry("Unreachable", "web-1 does not answer.")

    links.installers.append(install)
    links.issue(joined, "lab.connector")
    assert "Its place in the mesh, as lab" in world.root.pages.get("/clusters/lab/delete/").text
    assert world.root.api("DELETE", "clusters/lab/").status_code == 202
    for model, uid in ((Cluster, joined.cluster_id), (EdgeCluster, joined.pk), (Cluster, joined.cluster_id)):
        model.objects.filter(pk=uid).update(due_at=timezone.now() - timedelta(hours=1))
        loop.reconcile(model, uid)
    assert asked == [(True, [])] and not EdgeCluster.objects.filter(name="lab").exists()
    assert Cluster.objects.get().outcome.message.startswith("Removing nodes")
    assert Event.objects.filter(reason="LeftMesh", message__contains="web-1 does not").exists() != hosts_answer
    assert Certificate.objects.get().state == "Revoked"
    assert Community.objects.get().unknown_members == ["lab.connector"]


@pytest.mark.slow
def test_forgetting_a_released_cluster_drops_its_edge_cluster_and_certificates(world, joined):
    links.issue(joined, "lab.connector")
    with writes.tenant_lock(joined):
        status.write(joined.cluster, custody="Released")
    assert world.root.api("DELETE", "clusters/lab/").status_code == 204
    assert [each.name for each in EdgeCluster.objects.all()] == ["far"]
    assert Certificate.objects.get().state == "Revoked"
