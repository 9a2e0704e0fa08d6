"""Forms under Back, reloads and double clicks."""

import re

import httpx2 as httpx
import pytest
from playwright.sync_api import expect

pytestmark = [pytest.mark.lab, pytest.mark.long, pytest.mark.ordered]


@pytest.fixture(scope="module", autouse=True)
def tenants(console):
    console.create("tenants/", "acme")
    console.create("tenants/", "zeta")


def pick(page, label, value):
    with page.expect_navigation():
        page.get_by_label(label).select_option(value)
    page.wait_for_load_state()


def test_a_form_reached_from_a_tenant_saves_into_that_tenant(console, page):
    page.goto("/tenants/acme/")
    page.locator("#details").get_by_role("link", name="Users").click()
    expect(page.locator("#tenant-filter")).to_have_text("Tenant: acme")
    page.get_by_role("link", name="Create user").click()
    page.get_by_label("Name", exact=True).fill("kim")
    page.get_by_label("Administrator").check()
    page.get_by_role("button", name="Create user").dblclick()
    expect(page.locator("h1")).to_have_text("kim")
    assert console.get("users/kim/")["spec"]["tenantID"] == "acme"


def test_going_back_after_picking_a_tenant_saves_the_tenant_that_is_shown(console, page):
    page.goto("/users/_new/")
    page.get_by_label("Name", exact=True).fill("lou")
    page.get_by_label("Password", exact=True).fill("correct horse battery")
    pick(page, re.compile("^\\s*Tenant"), "zeta")
    expect(page).to_have_url(re.compile(r"\?tenant=zeta$"))
    expect(page.get_by_label("Name", exact=True)).to_have_value("lou")
    expect(page.get_by_label("Password", exact=True)).to_have_value("correct horse battery")
    page.go_back()
    expect(page.locator("select[name=tenant]")).to_have_value("default")
    expect(page.get_by_label("Name", exact=True)).to_have_value("lou")
    page.get_by_role("button", name="Create user").click()
    expect(page.locator("h1")).to_have_text("lou")
    assert console.get("users/lou/")["spec"]["tenantID"] == "default"


def test_picking_a_tenant_in_the_wizard_keeps_the_input_and_saves_nothing(console, page):
    page.goto("/clusters/_new/")
    page.get_by_label("Name", exact=True).first.fill("lab")
    page.get_by_role("button", name="Add a host").click()
    page.locator("[name=host-0-host_address]").fill("192.0.2.7")
    pick(page, re.compile("^\\s*Tenant"), "acme")
    expect(page.locator("[name=name]")).to_have_value("lab")
    expect(page.locator("[name=host-0-host_address]")).to_have_value("192.0.2.7")
    expect(page.locator(".is-invalid")).to_have_count(0)
    assert console.get("clusters/")["items"] == []


def tokens(console, description):
    return [token for token in console.get("tokens/")["items"] if token["spec"]["description"] == description]


def test_a_double_click_and_a_reload_create_one_token(console, page):
    page.goto("/tokens/_new/")
    page.get_by_label("Description").fill("reloaded")
    page.get_by_role("button", name="Create token").dblclick()
    secret = page.locator("#secret").inner_text()
    page.reload()
    expect(page.locator("#secret")).to_have_text(secret)
    assert len(tokens(console, "reloaded")) == 1


def test_a_form_submitted_twice_creates_one_token_and_shows_its_secret(console, page):
    """The browser drops the first connection, as after two single clicks while the console is slow."""
    page.goto("/tokens/_new/")
    page.get_by_label("Description").fill("impatient")
    with console.database() as database, database.transaction():
        database.execute("LOCK TABLE core_token")
        page.evaluate("""() => new Promise((done) => {
            for (const delay of [0, 500]) setTimeout(() => document.querySelector("main form").requestSubmit(), delay);
            setTimeout(done, 1000);
        })""")
    bearer = {"Authorization": f"Bearer {page.locator('#secret').inner_text()}"}
    assert httpx.get(f"{console.url}/api/v1/tokens/", headers=bearer, trust_env=False).status_code == 200
    assert len(tokens(console, "impatient")) == 1


def test_a_double_click_on_a_toggle_acts_once(console, page):
    console.create("projects/", "shop")
    page.goto("/projects/shop/")
    page.locator("#lock").dblclick(delay=200)
    expect(page.locator("#unlock")).to_be_visible()
    assert [entry["spec"]["action"] for entry in console.get("audit/?search=shop")["items"]][1:] == ["Created"]


def test_a_stale_delete_page_spares_a_new_object_of_the_same_name(console, page):
    page.goto("/users/lou/delete/")
    console.api.delete("users/lou/")
    console.create("users/", "lou")
    page.get_by_role("button", name="Delete user").click()
    expect(page.get_by_role("alert").first).to_contain_text("has been deleted since")
    assert console.get("users/lou/")["metadata"]["name"] == "lou"


def test_an_uploaded_file_survives_picking_a_tenant(console, page, tmp_path):
    (tmp_path / "crlf.yaml").write_bytes(b"apiVersion: moorage.io/v1\r\nkind: Project\r\nmetadata: {name: bank}\r\n")
    page.goto("/import/")
    page.get_by_label("Or upload a file").set_input_files(tmp_path / "crlf.yaml")
    pick(page, re.compile("^\\s*Tenant"), "acme")
    page.locator("#preview").click()
    page.locator("[name=confirm]").click()
    expect(page.get_by_role("link", name="Import another file")).to_be_visible()
    assert console.get("projects/bank/?tenant=acme")["spec"]["tenantID"] == "acme"


def test_an_upload_that_is_not_utf_8_is_refused(page, tmp_path):
    (tmp_path / "latin.yaml").write_bytes("name: Zürich".encode("cp1252"))
    page.goto("/clusters/_import/")
    page.get_by_label("Or choose a file").set_input_files(tmp_path / "latin.yaml")
    expect(page.locator("#refusal")).to_contain_text("not text in UTF-8")
    expect(page.locator("textarea[name=new_kubeconfig]")).to_have_value("")
