"""An imported cluster gets its teams from a Rancher export, and an add-on."""

import pytest
from playwright.sync_api import expect

from tests.console.site.apply.helpers import SAMPLES
from tests.nodes.engine.addons.test_reconciler import NOTE
from tests.support.browser import open_tab

pytestmark = [pytest.mark.lab, pytest.mark.long]


@pytest.fixture(scope="module", autouse=True)
def cluster(console, api_server):
    with api_server.controllers():
        console.create("clusters/", "prod", importedConfig={"kubeconfig": api_server.kubeconfig()})
        yield


def test_a_rancher_export_is_previewed_with_what_is_left_out_and_then_applied(console, page):
    page.goto("/import/")
    page.get_by_label("Or upload a file").set_input_files(SAMPLES / "rancher-export.yaml")
    page.locator("#preview").click()
    expect(page.locator("#warnings")).to_contain_text("otto as workloads-manage")
    page.get_by_role("button", name="Apply 7 changes").click()
    page.locator("#changes").get_by_role("link", name="web-shop", exact=True).click()
    expect(page.locator("#object-title .state")).to_have_text("Active")
    console.until_phase("projects/web-shop/namespaces/prod-storefront/", "Available", 60)


def test_an_add_on_is_installed_from_the_clusters_tab(page, api_server):
    page.goto("/clusters/prod/")
    open_tab(page, "Workloads", "Add-ons")
    page.get_by_role("link", name="Create add-on").first.click()
    page.get_by_label("Name", exact=True).fill("note")
    page.get_by_text("A manifest", exact=True).click()
    page.get_by_label("Manifest", exact=True).fill(NOTE)
    page.get_by_role("button", name="Create add-on").click()
    expect(page.locator("#object-title .state")).to_have_text("Ready")
    assert api_server.kubectl.get("configmap", "note")["data"]
