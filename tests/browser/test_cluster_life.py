import pytest
from playwright.sync_api import expect

from tests.support import machine
from tests.support.console import BUILD_SECONDS
from tests.support.kubectl import Kubectl
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts]
PATIENT = {"timeout": BUILD_SECONDS * 1000}


def test_from_the_wizard_to_ready_and_back_to_nothing(console, page):
    before, settings = machine.traces(), machine.sysctls()

    def state_of(node):
        return page.get_by_role("row").filter(has=page.get_by_role("link", name=node, exact=True)).locator(".state")

    page.get_by_role("link", name="Create cluster").click()
    page.locator("#id_name").fill("harbour")
    page.locator("#id_pool-1-quantity").fill("1")
    page.get_by_role("button", name="Create cluster").click()
    page.wait_for_url("/clusters/harbour/")
    page.evaluate("window.neverReloaded = true")

    expect(page.get_by_role("log")).to_contain_text("Started etcd", **PATIENT)
    expect(page.locator("#steps")).to_contain_text("Start API servers")
    expect(page.locator("#object-title .state")).to_have_text("Ready", **PATIENT)
    expect(state_of("worker-1")).to_have_text("Ready")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download kubeconfig").click()
    kubectl = Kubectl(console.folder / "downloaded", download.value.path().read_text())

    grow = page.get_by_role("button", name="Add a node to worker")
    grow.click()
    expect(state_of("worker-2")).to_have_text("Ready", **PATIENT)
    expect(page.locator("#pool-worker")).to_contain_text("2 of 2 ready")
    expect(grow).to_be_focused()

    console.host("harbour", "worker-1").run("systemctl stop kubelet")
    expect(state_of("worker-1")).to_have_text("Not ready", **PATIENT)
    expect(page.locator("#pool-worker")).to_contain_text("Kubelet stopped posting node status")

    assert page.evaluate("window.neverReloaded")
    page.get_by_role("link", name="Remove a node from worker").click()
    page.get_by_role("button", name="Remove worker-1").click()
    expect(page.locator("#pool-worker")).to_be_visible()
    expect(state_of("worker-1")).to_have_count(0, **PATIENT)
    assert kubectl("get", "nodes", "-o", "name").split() == ["node/control-1", "node/worker-2"]

    page.get_by_role("link", name="Delete").click()
    expect(page.locator("main")).to_contain_text("Local host worker-2")
    page.get_by_label("to confirm").fill("harbour")
    page.get_by_role("button", name="Delete cluster").click()
    expect(page.get_by_role("heading", name="No clusters yet")).to_be_visible(**PATIENT)

    assert console.host_folders() == []
    eventually(lambda: not machine.added_since(before), 20, lambda: machine.added_since(before))
    assert machine.sysctls() == settings
