"""An administrator shares a cluster with a member, and takes the access back."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import sign_in
from tests.support.kubectl import Kubectl

pytestmark = [pytest.mark.lab, pytest.mark.long, pytest.mark.ordered]


@pytest.fixture(scope="module", autouse=True)
def cluster(console, api_server):
    with api_server.controllers():
        console.create("clusters/", "prod", importedConfig={"kubeconfig": api_server.kubeconfig()})
        yield


@pytest.fixture(scope="module")
def member(console, page):
    """A second page, signed in as mel."""
    second = page.context.browser.new_page(base_url=console.url)
    sign_in(second, "mel", "correct horse battery")
    return second


def until_state(page, state):
    expect(page.locator("#object-title .state")).to_have_text(state)


def test_a_project_is_created_with_a_quota_and_a_member(console, page):
    console.create("users/", "mel", password="correct horse battery")
    page.get_by_role("link", name="Projects").click()
    page.get_by_role("link", name="Create project").click()
    page.get_by_label("Name", exact=True).fill("shop")
    page.get_by_label("cpu on prod").fill("4")
    page.get_by_label("Members").fill("mel")
    page.get_by_role("button", name="Create project").click()
    until_state(page, "Active")


def test_the_namespace_form_shows_the_free_quota_while_typing(member):
    member.get_by_role("link", name="shop").click()
    member.get_by_role("link", name="Create namespace").click()
    member.get_by_label("Namespace", exact=True).fill("web")
    quantity = member.get_by_label("cpu", exact=True)
    quantity.press_sequentially("15")
    expect(member.locator(".quota")).to_contain_text("Only 4 is free")
    quantity.press_sequentially("00m")
    expect(member.locator(".quota")).to_contain_text("Leaves 2500m of the 4 that is free")
    expect(quantity).to_be_focused()


def test_a_new_namespace_shows_on_the_administrators_open_page(page, member):
    member.get_by_role("button", name="Create namespace").click()
    until_state(member, "Available")
    expect(page.locator("#limits")).to_contain_text("2.5")


def test_a_members_pod_counts_against_the_quota(console, member):
    member.get_by_text("Straight to the API server").click()
    member.get_by_role("button", name="Get a kubeconfig").click()
    with member.expect_download() as download:
        member.locator("#save").click()
    kubectl = Kubectl(console.folder / "member", download.value.path().read_text())
    member.get_by_role("link", name="Done").click()
    kubectl("run", "app", "--image=x")
    expect(member.locator("#quota tbody")).to_contain_text("0.1")


def test_a_removed_member_loses_the_page_and_the_kubeconfig(console, page, member):
    page.get_by_role("link", name="People").click()
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("#renewal-offer")).to_contain_text("mel could have taken")
    expect(member.get_by_role("heading", name="web")).to_have_count(0)
    page.get_by_role("button", name="Renew").click()
    expect(page.locator("#renewal-offer")).to_have_count(0)
    assert not Kubectl(console.folder / "member").can_list_pods()
