"""A cluster is created, scaled and deleted in the browser, on a page that updates itself."""

import pytest
from playwright.sync_api import expect

from tests.support import machine
from tests.support.browser import node_state
from tests.support.console import BUILD_SECONDS
from tests.support.health import PAUSE
from tests.support.kubectl import Kubectl

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.ordered]
BUILD_TIMEOUT = {"timeout": BUILD_SECONDS * 1000}


@pytest.fixture(scope="module", autouse=True)
def machine_before(page):
    return machine.traces(), machine.sysctls()


def test_the_wizard_builds_a_cluster_and_shows_its_progress(page):
    page.get_by_role("link", name="Create cluster").click()
    page.locator("#id_name").fill("harbour")
    page.locator("#id_pool-1-quantity").fill("1")
    page.get_by_role("button", name="Create cluster").click()
    page.wait_for_url("/clusters/harbour/")
    page.evaluate("window.neverReloaded = true")

    expect(page.get_by_role("log")).to_contain_text("Started etcd", **BUILD_TIMEOUT)
    expect(page.locator("#steps")).to_contain_text("Start API servers")
    expect(page.locator("#object-title .state")).to_have_text("Ready", **BUILD_TIMEOUT)
    expect(node_state(page, "worker-1")).to_have_text("Ready")


def test_the_downloaded_kubeconfig_works(console, page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download kubeconfig").click()
    assert Kubectl(console.folder / "downloaded", download.value.path().read_text()).can_list_nodes()


def test_a_node_is_added_with_one_click_that_keeps_the_focus(page):
    grow = page.get_by_role("button", name="Add a node to worker")
    grow.click()
    expect(node_state(page, "worker-2")).to_have_text("Ready", **BUILD_TIMEOUT)
    expect(page.locator("#pool-worker")).to_contain_text("2 of 2 ready")
    expect(grow).to_be_focused()


def test_a_stopped_kubelet_shows_with_its_cause(console, page):
    console.host("harbour", "worker-1").run(f"{PAUSE}; systemctl stop kubelet")
    expect(node_state(page, "worker-1")).to_have_text("Not ready", **BUILD_TIMEOUT)
    expect(page.locator("#pool-worker")).to_contain_text("kubelet is stopped", **BUILD_TIMEOUT)


def test_the_page_was_never_reloaded(page):
    assert page.evaluate("window.neverReloaded")


def test_a_node_is_removed_after_confirmation(console, page):
    page.get_by_role("link", name="Remove a node from worker").click()
    page.get_by_role("button", name="Remove worker-1").click()
    expect(page.locator("#pool-worker")).to_be_visible()
    expect(node_state(page, "worker-1")).to_have_count(0, **BUILD_TIMEOUT)
    kubectl = Kubectl(console.folder / "downloaded")
    assert kubectl("get", "nodes", "-o", "name").split() == ["node/control-1", "node/worker-2"]


def test_deleting_the_cluster_leaves_nothing_on_the_machine(console, page, machine_before):
    page.get_by_role("link", name="Delete").click()
    expect(page.locator("main")).to_contain_text("Local host worker-2")
    page.get_by_label("to confirm").fill("harbour")
    page.get_by_role("button", name="Delete cluster").click()
    expect(page.get_by_role("heading", name="No clusters yet")).to_be_visible(**BUILD_TIMEOUT)

    traces, sysctls = machine_before
    machine.assert_nothing_is_left(console, traces)
    assert machine.sysctls() == sysctls
