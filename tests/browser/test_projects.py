import pytest
from playwright.sync_api import expect

from tests.support.api_server import ApiServer
from tests.support.kubectl import Kubectl

pytestmark = [pytest.mark.lab, pytest.mark.long]


@pytest.fixture
def cluster(page, console, tmp_path):
    with ApiServer(tmp_path) as server, server.controllers():
        console.create("clusters/", "prod", importedConfig={"kubeconfig": server.kubeconfig()})
        yield server


def test_a_cluster_is_shared_used_and_taken_back_in_the_browser(cluster, page, console, tmp_path):
    def until_state(state):
        expect(page.locator("#object-title .state")).to_have_text(state)

    console.create("users/", "mel", password="correct horse battery")
    page.get_by_role("link", name="Projects").click()
    page.get_by_role("link", name="Create project").click()
    page.get_by_label("Name", exact=True).fill("shop")
    page.get_by_label("cpu on prod").fill("4")
    page.get_by_label("Members").fill("mel")
    page.get_by_role("button", name="Create project").click()
    until_state("Active")
    admin = page

    page = admin.context.browser.new_page(base_url=console.url)
    page.goto("/")
    page.get_by_label("Username").fill("mel")
    page.get_by_label("Password").fill("correct horse battery")
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="shop").click()
    page.get_by_role("link", name="Create namespace").click()
    page.get_by_label("Namespace", exact=True).fill("web")
    quantity = page.get_by_label("cpu", exact=True)
    quantity.press_sequentially("15")
    expect(page.locator(".quota")).to_contain_text("Only 4 is free")
    quantity.press_sequentially("00m")
    expect(page.locator(".quota")).to_contain_text("Leaves 2500m of the 4 that is free")
    expect(quantity).to_be_focused()
    page.get_by_role("button", name="Create namespace").click()
    until_state("Available")
    expect(admin.locator("#limits")).to_contain_text("2.5")

    page.get_by_text("Straight to the API server").click()
    page.get_by_role("button", name="Get a kubeconfig").click()
    with page.expect_download() as download:
        page.locator("#save").click()
    kubectl = Kubectl(tmp_path / "member", download.value.path().read_text())
    page.get_by_role("link", name="Done").click()
    kubectl("run", "app", "--image=x")
    expect(page.locator("#quota tbody")).to_contain_text("0.1")

    admin.get_by_role("link", name="People").click()
    admin.get_by_role("button", name="Remove").click()
    expect(admin.locator("#renewal-offer")).to_contain_text("mel could have taken")
    expect(page.get_by_role("heading", name="web")).to_have_count(0)
    admin.get_by_role("button", name="Renew").click()
    expect(admin.locator("#renewal-offer")).to_have_count(0)
    assert not kubectl.can_list_pods()
