"""A custom resource of a newly installed definition is listed, made, edited through a conflict and deleted."""

import pytest
from playwright.sync_api import expect

from tests.support import gadgets
from tests.support.axe import assert_no_faults
from tests.support.browser import open_tab, sign_in
from tests.support.site import Site
from tests.support.waiting import eventually
from tests.support.world import PASSWORD

pytestmark = [pytest.mark.lab, pytest.mark.long, pytest.mark.ordered]
SHOP = "/projects/shop/namespaces/shop/"


@pytest.fixture(scope="module", autouse=True)
def site(console, api_server):
    with api_server.controllers():
        running = Site(console, api_server)
        running.namespace("shop")
        for name in ("mel", "vic"):
            console.patch(f"users/{name}/", password=PASSWORD)
        yield running


def spec(site):
    return site.admin.get("-n", "shop", "gadget", "one")["spec"]


def test_a_new_definition_shows_among_the_kinds(site, page):
    sign_in(page, "mel", PASSWORD)
    page.goto(SHOP)
    open_tab(page, "Workloads", "Resources")
    expect(page.get_by_role("link", name="Secrets")).to_be_visible()
    gadgets.install(site.admin)
    eventually(lambda: page.reload() and page.get_by_role("link", name="Gadgets").count())
    page.get_by_role("link", name="Gadgets").click()
    expect(page.get_by_text("No Gadgets yet")).to_be_visible()


def test_one_is_made_with_completion_from_its_schema(site, page):
    page.get_by_role("link", name="Create Gadget").click()
    editor = page.get_by_label("YAML")
    eventually(lambda: page.reload() and "size: 0" in editor.input_value())
    expect(page.locator("#completions")).to_contain_text("spec")
    editor.fill(editor.input_value().replace("name: ''", "name: one").replace("size: 0\n", "size: 1"))
    page.keyboard.type("\nco")
    expect(page.locator("#completions li")).to_have_count(1)
    for key in ("Tab", "g", "Tab", "Enter", "p", "Tab", "Control+Space", "Enter", "5"):
        page.keyboard.press(key)
    expect(page.locator("#completion-title")).to_have_text("Fields of spec.parts")
    page.get_by_role("button", name="Review").click()
    expect(page.locator("#review")).to_contain_text("+  colour: green")
    assert_no_faults(page)
    page.get_by_role("button", name="Create", exact=True).click()
    expect(page.get_by_role("heading", name="one")).to_be_visible()
    assert spec(site) == {"size": 1, "colour": "green", "parts": [{"weight": 5}]}


def test_its_list_is_live(site, page):
    page.get_by_role("link", name="Gadgets").click()
    site.admin("-n", "shop", "patch", "gadget", "one", "--type=merge", "-p", '{"spec": {"size": 12}}')
    expect(page.get_by_role("row").filter(has_text="one")).to_contain_text("12")


def test_it_is_edited_through_a_conflict(site, page):
    page.get_by_role("link", name="one", exact=True).click()
    page.get_by_role("link", name="Edit").click()
    editor = page.get_by_label("YAML")
    editor.fill(editor.input_value().replace("size: 12", "size: 2"))
    page.get_by_role("button", name="Review").click()
    expect(page.locator("#review .added")).to_have_text("+  size: 2")
    site.admin("-n", "shop", "patch", "gadget", "one", "--type=merge", "-p", '{"spec": {"size": 3, "note": "theirs"}}')
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#clashes")).to_have_text("spec.size: yours is 2, theirs is 3")
    assert_no_faults(page)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved the Gadget one.")).to_be_visible()
    assert (spec(site)["size"], spec(site)["note"]) == (2, "theirs")


def test_a_viewer_can_do_none_of_the_writes_and_read_no_secret(console, site, page):
    site.admin("-n", "shop", "create", "secret", "generic", "db", "--from-literal=word=hunter2")
    viewer = page.context.browser.new_page(base_url=console.url)
    sign_in(viewer, "vic", PASSWORD)
    viewer.goto(f"{SHOP}resources/")
    expect(viewer.get_by_role("link", name="Secrets")).to_have_count(0)
    viewer.get_by_role("link", name="Gadgets").click()
    expect(viewer.get_by_role("link", name="Create Gadget")).to_have_count(0)
    viewer.get_by_role("link", name="one", exact=True).click()
    expect(viewer.locator("#object-actions a")).to_have_count(0)
    for url in (
        f"{viewer.url}edit/",
        f"{viewer.url}delete/",
        f"{SHOP}resources/gadgets.example.org/_new/",
        f"{SHOP}resources/secrets/shop/db/",
    ):
        assert viewer.goto(url).status == 403, url


def test_a_secret_is_found_from_the_keyboard_and_revealed(page):
    page.keyboard.press("/")
    page.keyboard.type("shop secrets\n")
    page.get_by_role("link", name="db", exact=True).click()
    expect(page.locator("main")).not_to_contain_text("hunter2")
    page.get_by_role("button", name="Reveal").click()
    expect(page.locator("#values pre")).to_have_text("hunter2")
    assert_no_faults(page)


def test_it_is_deleted_after_a_question(site, page):
    page.goto(f"{SHOP}resources/gadgets.example.org/shop/one/")
    page.get_by_role("link", name="Delete").click()
    expect(page.get_by_role("heading", name="Delete the Gadget one?")).to_be_visible()
    assert spec(site)
    page.get_by_role("button", name="Delete Gadget").click()
    expect(page.get_by_text("No Gadgets yet")).to_be_visible()
