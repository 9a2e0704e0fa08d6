"""Live updates of pages, on a cluster imported from loopback. None of it needs privilege."""

import json
import os
import signal

import pytest
from playwright.sync_api import expect

from tests.clusters.providers.test_imported import node
from tests.support.axe import DESKTOP, PHONE

pytestmark = [pytest.mark.lab, pytest.mark.ordered]


@pytest.fixture
def state(page):
    return page.get_by_role("row", name="seen").locator(".state")


def report(api_server, status):
    ready = {"status": {"conditions": [{"type": "Ready", "status": status}]}}
    api_server.kubectl("patch", "node", "seen", "--subresource=status", "-p", json.dumps(ready))


def test_a_cluster_is_imported_from_a_kubeconfig_file(api_server, page, state):
    api_server.kubectl.create(node("seen"))
    page.locator("main").get_by_role("link", name="Import").click()
    page.get_by_label("Name", exact=True).fill("far")
    page.get_by_label("Or choose a file").set_input_files(api_server.kubectl.path)
    expect(page.get_by_label("Kubeconfig")).not_to_be_empty()
    page.get_by_role("button", name="Import cluster").click()
    expect(state).to_have_text("Ready")


def test_a_live_update_keeps_typed_and_selected_text(api_server, page, state):
    page.goto("/nodes/")
    page.get_by_role("searchbox").fill("half typed")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('tbody .name'))")
    report(api_server, "False")
    expect(state).to_have_text("Not ready")
    expect(page.get_by_role("searchbox")).to_have_value("half typed")
    assert page.evaluate("getSelection().toString()") == "seen"


def test_a_page_catches_up_after_it_was_disconnected(console, api_server, page, state):
    os.kill(console.pid("web"), signal.SIGKILL)
    expect(page.get_by_text("Disconnected")).to_be_visible()
    report(api_server, "True")
    expect(state).to_have_text("Ready")
    expect(page.get_by_text("Disconnected")).to_be_hidden()


def test_the_main_pages_fit_a_phone(page):
    page.set_viewport_size(PHONE)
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
    page.set_viewport_size(DESKTOP)
