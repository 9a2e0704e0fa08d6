"""The Import page, and the export of what it applied."""

import pytest
from playwright.sync_api import expect

from tests.console.site.apply.helpers import SAMPLES, manifest

pytestmark = [pytest.mark.lab, pytest.mark.long, pytest.mark.ordered]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def text(page):
    return page.get_by_label("Paste the file")


@pytest.fixture
def preview(page):
    return page.locator("#preview")


def test_an_error_links_to_its_line(page, text, preview):
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Import").click()
    page.get_by_label("Or upload a file").set_input_files(SAMPLES / "cluster-mistakes.yml")
    preview.click()
    expect(page.locator("#errors li")).to_have_count(6)
    page.get_by_role("link", name="Line 9").click()
    assert text.evaluate("area => area.value.slice(area.selectionStart, area.selectionEnd)") == "    role: [workers]"


def test_a_cluster_file_asks_for_an_ssh_key(page, preview):
    # It is only previewed, so nothing connects to its hosts.
    page.get_by_label("Or upload a file").set_input_files(SAMPLES / "cluster-edited.yml")
    preview.click()
    expect(page.locator("#changes")).to_contain_text("Choose an SSH key to go on")


def test_a_previewed_file_is_applied(page, text, preview):
    text.fill(manifest("Project", "shop", displayName=MARKUP))
    preview.click()
    page.get_by_role("button", name="Apply 1 change").click()
    expect(page.locator("#changes")).to_contain_text("Created")


def test_a_change_is_previewed_as_a_diff(page, text, preview):
    page.get_by_role("link", name="Import another file").click()
    text.fill(manifest("Project", "shop", displayName="Shop"))
    preview.click()
    expect(page.locator(".diff .removed")).to_have_text(f"-  displayName: {MARKUP}")
    expect(page.locator(".diff .added")).to_have_text("+  displayName: Shop")


def test_an_outdated_preview_is_shown_again_and_not_applied(console, page):
    console.patch("projects/shop/", displayName="Theirs")
    page.get_by_role("button", name="Apply 1 change").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was applied")
    expect(page.locator(".diff .removed")).to_have_text("-  displayName: Theirs")
    page.get_by_role("button", name="Apply 1 change").click()


def test_the_export_has_the_applied_change(page):
    page.locator("#changes").get_by_role("link", name="shop").click()
    page.get_by_role("link", name="YAML").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    assert download.value.suggested_filename == "shop.yaml"
    assert "displayName: Shop\n" in download.value.path().read_text()
