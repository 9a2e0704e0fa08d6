"""The wizard's form, a token and the API reference. None of it needs privilege."""

import httpx2 as httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import open_from_sidebar

pytestmark = [pytest.mark.lab, pytest.mark.ordered]


def test_the_wizard_explains_mistakes_and_keeps_the_input(console, page):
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


def test_a_new_token_works_in_the_api(console, page):
    open_from_sidebar(page, "Access", "Tokens")
    page.get_by_role("link", name="Create token").click()
    page.get_by_role("button", name="Create token").click()
    headers = {"Authorization": f"Bearer {page.locator('#secret').inner_text()}"}
    assert httpx.get(f"{console.url}/api/v1/clusters/", headers=headers, trust_env=False).json()["count"] == 1


def test_the_api_reference_is_filtered_by_tag(page):
    page.goto("/api/v1/docs/")
    page.get_by_placeholder("Filter by tag").fill("clusters")
    expect(page.get_by_text("/api/v1/clusters/{name}/kubeconfig/")).to_be_visible()
