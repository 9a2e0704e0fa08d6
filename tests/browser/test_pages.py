"""Pages, on a cluster imported from loopback. None of it needs privilege."""

import json
import os
import signal

import httpx2 as httpx
import pytest
from playwright.sync_api import expect

from tests.clusters.test_imported import node

pytestmark = pytest.mark.lab


def test_an_imported_cluster_stays_live_and_catches_up(console, api_server, page):
    def report(status):
        ready = {"status": {"conditions": [{"type": "Ready", "status": status}]}}
        api_server.kubectl("patch", "node", "seen", "--subresource=status", "-p", json.dumps(ready))

    api_server.kubectl.create(node("seen"))
    page.locator("main").get_by_role("link", name="Import").click()
    page.get_by_label("Name", exact=True).fill("far")
    page.get_by_label("Or choose a file").set_input_files(api_server.kubectl.path)
    expect(page.get_by_label("Kubeconfig")).not_to_be_empty()
    page.get_by_role("button", name="Import cluster").click()
    state = page.get_by_role("row", name="seen").locator(".state")
    expect(state).to_have_text("Ready")

    page.goto("/nodes/")
    page.get_by_role("searchbox").fill("half typed")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('tbody .name'))")
    report("False")
    expect(state).to_have_text("Not ready")
    expect(page.get_by_role("searchbox")).to_have_value("half typed")
    assert page.evaluate("getSelection().toString()") == "seen"

    os.kill(console.pid("web"), signal.SIGKILL)
    expect(page.get_by_text("Disconnected")).to_be_visible()
    report("True")
    expect(state).to_have_text("Ready")
    expect(page.get_by_text("Disconnected")).to_be_hidden()

    page.set_viewport_size({"width": 375, "height": 700})
    for url in (
        "/",
        "/clusters/",
        "/clusters/far/",
        "/clusters/far/nodes/seen/",
        "/clusters/far/yaml/",
        "/clusters/_new/",
        "/events/",
    ):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), url
    api_server.kubectl("delete", "node", "seen")


def test_forms_tokens_and_the_api_reference(console, page):
    page.goto("/clusters/_new/")
    page.locator("#id_name").fill("later")
    page.get_by_role("button", name="Add a pool").click()
    page.keyboard.type("Extra")
    page.get_by_text("Networking and labels").click()
    page.get_by_label("Pod range").fill("10.1.2.3/16")
    page.locator("#id_labels").get_by_role("button", name="Add a row").click()
    page.keyboard.type("team")
    page.keyboard.press("Tab")
    page.keyboard.type("web")
    page.get_by_role("button", name="Create cluster").click()
    expect(page.get_by_text("Did you mean 10.1.0.0/16?")).to_be_visible()
    expect(page.get_by_role("group", name="Node pool").last).to_contain_text("lower-case letters")
    for _ in range(3):
        page.get_by_role("button", name="Remove this pool").first.click()
    page.get_by_label("Pod range").fill("10.1.0.0/16")
    page.get_by_role("button", name="Create cluster").click()
    expect(page.locator("#object-title .state")).to_have_text("Waiting")
    assert console.get("clusters/later/")["metadata"]["labels"] == {"team": "web"}

    page.get_by_role("link", name="Tokens", exact=True).click()
    page.get_by_role("link", name="Create token").click()
    page.get_by_role("button", name="Create token").click()
    headers = {"Authorization": f"Bearer {page.locator('#secret').inner_text()}"}
    assert httpx.get(f"{console.url}/api/v1/clusters/", headers=headers, trust_env=False).json()["count"] == 1

    page.goto("/api/v1/docs/")
    page.get_by_placeholder("Filter by tag").fill("clusters")
    expect(page.get_by_text("/api/v1/clusters/{name}/kubeconfig/")).to_be_visible()
