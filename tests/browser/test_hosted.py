"""A GKE and an AKS cluster, from their credentials to their deletion."""

import pytest
from playwright.sync_api import expect

from tests.support.aks import CLIENT, SUBSCRIPTION, Aks
from tests.support.gke import Gke

pytestmark = [pytest.mark.lab, pytest.mark.long]


def fill(page, values):
    for label, value in values.items():
        page.get_by_label(label, exact=True).first.fill(value)


def until_state(page, state):
    expect(page.locator("#object-title .state")).to_have_text(state, timeout=90_000)


def open_form(page, cloud):
    page.goto("/clusters/_new/")
    page.get_by_role("link", name=cloud.title, exact=True).click()


def store_credential(page, cloud, values):
    open_form(page, cloud)
    page.get_by_role("link", name="Store a new one").click()
    page.get_by_text("More settings").click()
    fill(page, {"Name": cloud.driver, "API endpoint": cloud.url, **values})
    page.get_by_role("button", name="Create credential").click()
    expect(page.get_by_text("It signs in as").first).to_be_visible()
    open_form(page, cloud)


def edit(page, cloud, values):
    page.goto(f"/clusters/{cloud.title.lower()}/edit/")
    fill(page, values)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("link", name=f"{cloud.pool}-2", exact=True)).to_be_visible()
    until_state(page, "Ready")


def delete(page, cloud):
    page.goto(f"/clusters/{cloud.title.lower()}/delete/")
    expect(page.get_by_text(f"In {cloud.title}, the cluster")).to_be_visible()
    page.get_by_role("main").get_by_role("textbox").fill(cloud.title.lower())
    page.get_by_role("button", name="Delete").click()
    page.goto("/clusters/")
    expect(page.get_by_role("link", name=cloud.title.lower(), exact=True)).to_have_count(0)
    assert cloud.cluster is None


@pytest.fixture(scope="module")
def server(api_server):
    with api_server.controllers("node-lifecycle-controller"):
        yield api_server


def test_a_gke_cluster_is_created_retried_resized_and_deleted(page, server):
    with Gke(server) as cloud:
        store_credential(page, cloud, {"Service account key": cloud.credential["authEncodedJson"]})
        fill(page, {"Name": "gke", "Project ID": "shop-123", "Zone": "Belgium", "Nodes to start with": "2"})
        page.get_by_role("button", name="Create cluster").click()
        expect(page.get_by_text("Enter a zone such as")).to_be_visible()
        fill(page, {"Zone": "europe-west1-b"})
        cloud.break_next, cloud.paused = "The zone does not have enough resources", True
        page.get_by_role("button", name="Create cluster").click()
        expect(page.get_by_text("GKE is creating the cluster").first).to_be_visible()
        cloud.paused = False
        until_state(page, "Failed")
        expect(page.get_by_text("The zone does not have enough resources").first).to_be_visible()
        page.get_by_role("button", name="Retry").first.click()
        until_state(page, "Ready")
        edit(page, cloud, {"Resize the pool to": "3"})
        delete(page, cloud)


def test_an_aks_cluster_is_created_resized_and_deleted(page, server):
    with Aks(server) as cloud:
        principal = {"Directory (tenant) ID": "shop.example", "Application (client) ID": CLIENT}
        store_credential(page, cloud, {**principal, "Client secret": cloud.secret, "Sign-in endpoint": cloud.url})
        place = {"Subscription ID": SUBSCRIPTION, "Resource group": "shop", "Location": "westeurope"}
        fill(page, {"Name": "aks", "Pool name": "system", "Nodes": "2", **place})
        page.get_by_role("button", name="Create cluster").click()
        until_state(page, "Ready")
        edit(page, cloud, {"Nodes": "3"})
        delete(page, cloud)
