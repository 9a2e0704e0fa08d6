"""The inventory's pages, with real hosts."""

import pytest
from playwright.sync_api import expect

from tests.support.axe import assert_no_faults
from tests.support.browser import open_from_sidebar
from tests.support.foreign import ForeignHosts, public
from tests.support.waiting import free_port

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]


@pytest.fixture(scope="module")
def hosts():
    with ForeignHosts() as lab:
        one, two = lab.boot("sheet-1", "sheet-2")
        two.write("/etc/ssh/authorized_keys/moorage", public(one.key))
        yield one, two


def test_hosts_are_imported_from_a_spreadsheet(console, page, hosts):
    one, two = hosts
    console.create("cloudcredentials/", "ops", driver="ssh", config={"sshKey": one.key})
    open_from_sidebar(page, "Machines", "Hosts")
    assert_no_faults(page)
    page.locator("main").get_by_role("link", name="Import").click()
    rows = [
        "Name;Address;Location;Rack;User;SSH port;Tags",
        f"r1-01;{one.address};north;r1;moorage;22;disk=ssd",
        f"r1-02;{two.address};north;r1;moorage;22;disk=hdd",
        f"r2-01;127.0.0.1;north;r2;moorage;{free_port()};disk=ssd",
    ]
    sheet = page.get_by_label("Paste the cells")
    sheet.fill("\n".join([*rows, "r2-02;root@127.0.0.1;north"]))
    page.locator("#preview").click()
    expect(page.locator("#errors li")).to_contain_text("Row 5")
    assert_no_faults(page)
    sheet.fill("\n".join(rows))
    page.locator("#preview").click()
    assert_no_faults(page)
    page.get_by_role("button", name="Apply 6 changes").click()
    expect(page.locator("#changes")).to_contain_text("Imported")


def test_a_location_shows_its_hosts_live_as_a_pool_takes_them(console, page):
    page.goto("/groups/_new/")
    page.get_by_label("Name", exact=True).fill("shops")
    assert_no_faults(page)
    page.get_by_role("button", name="Create group").click()
    page.get_by_role("link", name="north").click()
    tiles = page.locator(".host-tile small")
    expect(tiles).to_have_text(["Free", "Free", "Down"])
    console.create("nodetemplates/", "fast", driver="inventory", config={"tags": {"disk": "ssd"}})
    console.add_cluster("shop", {"web": {"quantity": 2}}, "fast", groupName="shops")
    expect(tiles.first).to_contain_text("In use · shop/web-")
    assert_no_faults(page)


def test_the_host_list_explains_a_shortage(page):
    page.locator("#host-figures").get_by_role("link", name="Down").click()
    expect(page.locator("tbody tr")).to_contain_text("connection refused")
    expect(page.locator("#too-few")).to_contain_text("(1 down, 1 in use)")


def test_a_host_added_from_a_host_cluster_has_it_preselected(page):
    page.goto("/hostclusters/r2/")
    page.get_by_role("link", name="Add a host").click()
    expect(page.get_by_label("Host cluster")).to_have_value("r2")
    assert_no_faults(page)


def test_the_inventory_pages_have_no_serious_fault(console, page):
    assert_no_faults(
        page, "/locations/", "/hosts/", "/hostclusters/", "/groups/", "/groups/shops/", "/hostclusters/r1/"
    )
    assert_no_faults(
        page, "/hosts/r1-01/", "/hosts/r2-01/", "/clusters/_new/", "/nodetemplates/fast/edit/", "/clusters/shop/"
    )
    console.delete("clusters/shop/")
