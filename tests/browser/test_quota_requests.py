"""A member asks for more quota, and the owner of the project above answers."""

import pytest
from playwright.sync_api import expect

from tests.support.axe import assert_no_faults
from tests.support.browser import sign_in
from tests.support.waiting import eventually
from tests.support.world import PASSWORD

pytestmark = [pytest.mark.lab, pytest.mark.long, pytest.mark.ordered]
NAMESPACE = "projects/shop/namespaces/web/"


@pytest.fixture(scope="module", autouse=True)
def projects(console, api_server):
    console.create("clusters/", "prod", importedConfig={"kubeconfig": api_server.kubeconfig()})
    for name in ("mel", "olga"):
        console.create("users/", name, password=PASSWORD)
    console.create("projects/", "retail", owners=["olga"], clusters={"prod": {"hard": {"cpu": 8}}})
    console.create(
        "projects/", "shop", parentProjectName="retail", members=["mel"], clusters={"prod": {"hard": {"cpu": 2}}}
    )
    console.create("projects/shop/namespaces/", "web", hard={"cpu": 2})
    console.until_phase(NAMESPACE, "Available")


def page_of(console, page, name):
    own = page.context.browser.new_page(base_url=console.url)
    sign_in(own, name, PASSWORD)
    return own


@pytest.fixture(scope="module")
def member(console, page):
    return page_of(console, page, "mel")


@pytest.fixture(scope="module")
def owner(console, page):
    return page_of(console, page, "olga")


def ask(member, cpu):
    member.goto("/projects/shop/")
    member.get_by_role("link", name="Request more").click()
    member.locator("#id_hard").get_by_label("Value").fill(cpu)
    member.get_by_label("Reason").fill("The <b>sale</b>")
    member.get_by_role("button", name="Send request").click()
    expect(member.locator("#object-title .state")).to_have_text("Pending")
    expect(member.get_by_role("button", name="Approve")).to_have_count(0)


def test_more_than_the_parent_has_can_only_be_declined(member, owner):
    ask(member, "9")
    owner.goto(member.url)
    expect(owner.locator("#obstacle")).to_contain_text("ask for more for 'retail' first")
    expect(owner.get_by_role("button", name="Approve")).to_be_disabled()
    owner.get_by_label("Comment").fill("Six at most.")
    owner.get_by_role("button", name="Decline").click()
    expect(member.locator("#answer")).to_have_text("Six at most.")


def test_the_owner_is_told_and_approves_in_one_step(member, owner):
    owner.goto("/")
    ask(member, "6")
    expect(owner.get_by_text("mel asks for cpu from 2 to 6 on prod: The <b>sale</b>")).to_be_visible()
    owner.get_by_role("link", name="Review it").click()
    assert_no_faults(owner)
    owner.get_by_role("button", name="Approve").click()
    expect(member.locator("#object-title .state")).to_have_text("Approved")


def test_the_member_passes_the_new_quota_on_to_the_cluster(api_server, member):
    member.goto(f"/{NAMESPACE}edit/")
    member.get_by_label("cpu", exact=True).fill("6")
    member.get_by_role("button", name="Save").click()
    expect(member.locator("#object-title .state")).to_have_text("Available")
    eventually(
        lambda: "6" in api_server.kubectl.get("-n", "web", "resourcequotas")["items"][0]["spec"]["hard"].values()
    )
