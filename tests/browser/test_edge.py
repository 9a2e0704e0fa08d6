"""A mesh is set up in the browser, with a member that calls the console's edge listener."""

import pytest
from playwright.sync_api import expect

from tests.clusters.edge.member import Member
from tests.clusters.edge.meshes import connector
from tests.support.axe import assert_no_faults
from tests.support.browser import open_from_sidebar

pytestmark = [pytest.mark.lab, pytest.mark.long, pytest.mark.ordered]

#: Rows as the watcher would create them, since no host runs here.
ADD_NODES = """
cluster = Cluster.objects.get(name="lab")
for number in (1, 2, 3):
    name, address = f"node-{number}", f"198.51.100.{number}"
    Node.objects.create(
        tenant=cluster.tenant, cluster=cluster, name=name, requested_hostname=name, imported=True,
        address=address, internal_address=address, internal_spec={"podCIDR": f"10.42.{number}.0/24"},
    )
"""
SET_TUNNEL = """
from console.core.resource import status
tunnel = {"own": "far.connector", "peer": "harbour.connector", "state": "%s", "message": "", "since": ""}
status.write(EdgeCluster.objects.get(name="far"), tunnels=[tunnel])
"""


def in_shell(console, script):
    result = console.run("shell", "-c", script)
    assert result.returncode == 0, result.stderr


def test_an_edge_cluster_is_created_once_its_endpoint_is_valid(page):
    page.on("dialog", lambda dialog: dialog.accept())
    open_from_sidebar(page, "Clusters", "Edge clusters")
    page.get_by_role("link", name="Create edge cluster").click()
    page.locator("#id_name").fill("far")
    page.get_by_label("Ranges", exact=True).fill("10.101.0.0/16")
    page.get_by_role("button", name="Add an endpoint").click()
    row = page.get_by_role("group", name="Endpoint")
    typed = {
        "Name": "connector",
        "Public addresses": "192.0.2.1",
        "Subnets": "0.0.0.0/0",
        "Node subnets": "192.168.1.1",
    }
    for label, text in typed.items():
        row.get_by_label(label, exact=True).fill(text)
    page.get_by_role("button", name="Create edge cluster").click()
    expect(page.get_by_text("would act as a default route")).to_be_visible()
    assert_no_faults(page)
    row.get_by_label("Subnets", exact=True).fill("10.101.0.0/16")
    page.get_by_role("button", name="Create edge cluster").click()
    expect(page.locator("#object-title")).to_contain_text("Active")


@pytest.fixture(scope="module")
def member(console, page):
    """A member that has enrolled with a join token from the page."""
    console.create("edgeclusters/", "harbour")
    page.goto("/edgeclusters/harbour/")
    page.get_by_role("button", name="New join token").click()
    token = page.locator("#secret").inner_text()
    assert_no_faults(page)
    page.get_by_role("link", name="Done").click()
    return Member(int(console.environment["MOORAGE_EDGE_PORT"]), "harbour").enrol(token)


def test_a_member_joins_with_its_token_and_reports_its_endpoint(page, member):
    assert member.report(connector("harbour", 2)).status == 204
    expect(page.locator("#endpoints")).to_contain_text("harbour.connector")
    expect(page.locator("#joining")).to_contain_text("Used or revoked")


def test_a_cluster_is_linked_and_its_nodes_get_mesh_roles(console, page):
    console.create("clusters/", "lab", rkeConfig={})
    in_shell(console, ADD_NODES)
    page.goto("/clusters/lab/mesh/")
    assert_no_faults(page)
    page.get_by_role("button", name="Link this cluster").click()
    for node, role in (("node-1", "Connector"), ("node-3", "Edge node")):
        button = page.locator(f"#mesh-node-{node}").get_by_role("button", name=role)
        button.click()
        expect(button).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".mesh-end")).to_have_count(2)


def test_a_community_gives_its_members_their_peers(page, member):
    page.get_by_role("link", name="Create community").click()
    page.locator("#id_name").fill("all")
    for name in ("far.connector", "harbour.connector", "lab.connector", "lab.node-3"):
        page.get_by_label(name).check()
    page.get_by_role("button", name="Name an endpoint").click()
    page.get_by_label("Endpoint's name").fill("later.connector")
    assert_no_faults(page)
    page.get_by_role("button", name="Create community").click()
    expect(page.locator("#members")).to_contain_text("No endpoint has this name yet")
    assert [peer["name"] for peer in member.peers().json()["endpoints"]] == [
        "far.connector",
        "lab.connector",
        "lab.node-3",
    ]


def test_the_mesh_view_follows_a_tunnels_state(console, page):
    page.goto("/edgeclusters/?show=mesh")
    tunnel = page.locator('[id="tunnel-far.connector_harbour.connector"]')
    expect(tunnel).to_contain_text("cannot see this tunnel")
    expect(tunnel).to_contain_text("reported")
    for state, tone in (("Down", "bad"), ("Up", "good")):
        in_shell(console, SET_TUNNEL % state)
        expect(tunnel.locator(".state")).to_have_text(state)
        expect(page.locator(f".mesh-arc.tone-{tone}")).to_have_count(1)
    assert_no_faults(page)


def test_the_mesh_pages_have_no_serious_fault(page):
    assert_no_faults(page, "/edgeclusters/", "/communities/", "/communities/all/", "/clusters/lab/mesh/")
    assert_no_faults(page, "/edgeclusters/harbour/")


def test_a_revoked_certificate_is_refused(page, member):
    page.get_by_role("button", name="Revoke harbour.fabedge-client").click()
    expect(page.locator("#certificates .state")).to_have_text("Revoked")
    assert member.peers().status == 401
