"""The overview, search and a list, on a cluster imported from loopback. None of it needs privilege."""

import json

import pytest
from playwright.sync_api import expect

from tests.clusters.providers.test_imported import node
from tests.support.receivers import SECRET, WebhookReceiver
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.long, pytest.mark.ordered]
NOT_READY = "Node far/web-2 is not ready"


def test_an_alert_is_shown_sent_and_cleared(console, api_server, page):
    def report(status):
        ready = {"status": {"conditions": [{"type": "Ready", "status": status, "message": "<b>No</b> heartbeat."}]}}
        api_server.kubectl("patch", "node", "web-2", "--subresource=status", "-p", json.dumps(ready))

    for name in ("web-1", "web-2"):
        api_server.kubectl.create(node(name))
    console.create("clusters/", "far", importedConfig={"kubeconfig": api_server.kubeconfig()})
    with WebhookReceiver() as hook:
        console.create("notificationchannels/", "ops", url=hook.url, signingSecret=SECRET)
        expect(page.locator("#node-map .cell")).to_have_count(2)
        report("Unknown")
        expect(page.locator("#attention li")).to_contain_text([NOT_READY])
        expect(page.locator("#attention")).to_contain_text("<b>No</b> heartbeat.")
        report("True")
        expect(page.locator("#attention")).to_have_count(0)
        eventually(lambda: hook.events[1:])
        assert hook.events == [("raised", NOT_READY), ("cleared", NOT_READY)]


def test_search_finds_a_node_by_keyboard(page):
    page.keyboard.press("/")
    page.keyboard.type("web")
    expect(page.locator("#finder b")).to_have_text(["far/web-1", "far/web-2"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_url("/clusters/far/nodes/web-2/")


def test_the_timeline_shows_the_outage(page):
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator("#changes li")).to_contain_text(["Ready became True", "Ready became Unknown"])


def test_a_live_list_keeps_its_filter_and_selection_until_the_rows_are_deleted(console, page):
    page.keyboard.press("Control+k")
    page.keyboard.type("notification")
    page.keyboard.press("Enter")
    page.get_by_label("Labels").fill("half=typed")
    page.get_by_label("Select all").check()
    console.create("notificationchannels/", "chat", type="slack", url=f"{console.url}/healthz", enabled=False)
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(page.get_by_label("Labels")).to_have_value("half=typed")
    page.get_by_label("Select chat").check()
    page.get_by_role("button", name="Delete").click()
    page.wait_for_url("/notificationchannels/_delete/")
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No notification channels yet")).to_be_visible()
