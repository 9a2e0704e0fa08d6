"""Single sign-on, a second factor and the audit trail, under the content security policy."""

import csv

import httpx2 as httpx
import pytest
from playwright.sync_api import expect

from tests.support.browser import watch
from tests.support.oidc import Provider
from tests.support.totp import code_for

pytestmark = [pytest.mark.lab, pytest.mark.long, pytest.mark.ordered]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def provider():
    with Provider() as running:
        yield running


def test_an_identity_provider_is_added(console, page, provider):
    client = provider.register(f"{console.url}/accounts/oidc/corp/login/callback/")
    page.goto("/identityproviders/_new/")
    page.get_by_label("Name", exact=True).fill("corp")
    page.get_by_label("Display name").fill(f"Corp {MARKUP}")
    for label, key in (("Issuer", "issuer"), ("Client ID", "clientID"), ("Client secret", "clientSecret")):
        page.get_by_label(label).fill(client[key])
    page.locator("summary", has_text="Names and groups").click()
    page.get_by_label("Scopes").fill("\n".join(client["scopes"]))
    page.get_by_label("Allow everyone").check()
    page.get_by_role("button", name="Create identity provider").click()
    expect(page.locator("#object-title .state")).to_have_text("Ready")


def test_a_project_takes_a_group_as_its_member(page):
    page.goto("/projects/_new/")
    page.get_by_label("Name", exact=True).fill("shop")
    page.locator("summary", has_text="Groups").click()
    page.get_by_label("Member groups").fill(MARKUP)
    page.get_by_role("button", name="Create project").click()
    expect(page.locator("#details")).to_contain_text(MARKUP)


def test_a_user_signs_in_through_the_provider_and_gets_their_groups_access(console, page, provider):
    provider.set_claims("u1", preferred_username="kim", name=MARKUP, groups=[MARKUP])
    visitor, faults = page.context.browser.new_page(base_url=console.url), []
    watch(visitor, faults, console.url, provider.issuer)
    visitor.goto("/projects/shop/people/")
    visitor.get_by_role("link", name=f"Continue with Corp {MARKUP}").click()
    visitor.get_by_placeholder("sub").fill("u1")
    visitor.get_by_role("button", name="Authorize").click()
    row = visitor.get_by_role("row", name="kim")
    expect(row).to_contain_text(f"Through {MARKUP}")
    expect(row).to_contain_text("Member")
    visitor.close()
    assert faults == []


def test_a_second_factor_is_set_up_and_then_required(console, page):
    page.locator(".side summary").click()
    page.get_by_role("link", name="Two-factor sign-in").click()
    page.get_by_role("link", name="Set up").click()
    page.get_by_label("Password").fill(console.password)
    page.get_by_role("button", name="Confirm").click()
    key = page.locator("#secret").inner_text()
    page.get_by_label("Code", exact=True).fill(code_for(key))
    page.get_by_role("button", name="Turn on").click()
    expect(page.get_by_role("heading", name="Your recovery codes")).to_be_visible()
    page.context.clear_cookies()
    page.goto("/admin/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(console.password)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_label("Code").fill(code_for(key))
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url("/admin/")


def test_the_audit_trail_is_filtered_and_exported(console, page):
    token = console.run("token", "admin").stdout.strip()
    headers = {"Authorization": f"Bearer {token}", "X-Forwarded-For": "192.0.2.1"}
    patch = {"spec": {"displayName": "Kim"}}
    httpx.patch(f"{console.url}/api/v1/users/kim/", json=patch, headers=headers, trust_env=False).raise_for_status()
    page.goto("/audit/")
    expect(page.get_by_role("row", name="The operator")).to_contain_text("Token")
    page.get_by_label("Search").fill("spec.displayName")
    page.get_by_label("Action").select_option("Updated")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("del")).to_have_text(MARKUP)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    [entry] = csv.DictReader(download.value.path().read_text().splitlines())
    assert (entry["user"], entry["channel"], entry["address"], entry["name"]) == ("admin", "api", "127.0.0.1", "kim")


def test_the_content_security_policy_allows_the_admin_and_blocks_an_inline_script(page):
    for url in ("/admin/core/auditentry/", "/admin/core/identityprovider/add/", "/admin/tenancy/project/add/"):
        assert page.goto(url).ok
    visitor, faults = page.context.browser.new_page(), []
    watch(visitor, faults, "http://127.0.0.1")
    visitor.goto(page.url)
    with visitor.expect_console_message():
        visitor.evaluate("document.head.append(Object.assign(document.createElement('script'), {text: 'ran = 1'}))")
    assert len(faults) == 1 and visitor.evaluate("window.ran") is None
