import pytest
from playwright.sync_api import expect

from tests.console.site.apply.ways import SAMPLES, manifest

pytestmark = [pytest.mark.lab, pytest.mark.long]


def test_a_file_is_previewed_mended_confirmed_and_exported(console, page):
    text, preview = page.get_by_label("Paste the file"), page.locator("#preview")
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Import").click()
    page.get_by_label("Or upload a file").set_input_files(SAMPLES / "cluster-mistakes.yml")
    preview.click()
    expect(page.locator("#errors li")).to_have_count(6)
    page.get_by_role("link", name="Line 9").click()
    assert text.evaluate("area => area.value.slice(area.selectionStart, area.selectionEnd)") == "    role: [workers]"

    # It is only previewed, so its hosts are never dialled.
    page.get_by_label("Or upload a file").set_input_files(SAMPLES / "cluster-edited.yml")
    preview.click()
    expect(page.locator("#changes")).to_contain_text("Choose an SSH key to go on")

    markup = "<img src=x onerror=alert(1)>"
    text.fill(manifest("Project", "shop", displayName=markup))
    preview.click()
    page.get_by_role("button", name="Apply 1 change").click()
    expect(page.locator("#changes")).to_contain_text("Created")

    page.get_by_role("link", name="Import another file").click()
    text.fill(manifest("Project", "shop", displayName="Shop"))
    preview.click()
    expect(page.locator(".diff .removed")).to_have_text(f"-  displayName: {markup}")
    expect(page.locator(".diff .added")).to_have_text("+  displayName: Shop")

    # What is confirmed is what was shown.
    console.patch("projects/shop/", displayName="Theirs")
    page.get_by_role("button", name="Apply 1 change").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was applied")
    expect(page.locator(".diff .removed")).to_have_text("-  displayName: Theirs")
    page.get_by_role("button", name="Apply 1 change").click()

    page.locator("#changes").get_by_role("link", name="shop").click()
    page.get_by_role("link", name="YAML").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    assert download.value.suggested_filename == "shop.yaml"
    assert "displayName: Shop\n" in download.value.path().read_text()
