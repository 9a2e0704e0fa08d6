import pytest
from playwright.sync_api import expect

from tests.support.foreign import ForeignHosts, public
from tests.support.waiting import free_port

from .test_every_page import faults_of

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]


def test_hosts_are_imported_from_a_sheet_lent_and_shown_live(console, page):
    faults = []

    def judge(*urls):
        for url in urls or [""]:
            if url:
                page.goto(url)
            faults.extend(faults_of(page, page.url))

    with ForeignHosts() as lab:
        one, two = lab.boot("one", "two")
        two.write("/etc/ssh/authorized_keys/moorage", public(one.key))
        console.create("cloudcredentials/", "ops", driver="ssh", config={"sshKey": one.key})
        page.get_by_role("navigation", name="Main").get_by_role("link", name="Hosts").click()
        judge()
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
        judge()
        sheet.fill("\n".join(rows))
        page.locator("#preview").click()
        judge()
        page.get_by_role("button", name="Apply 6 changes").click()
        expect(page.locator("#changes")).to_contain_text("Imported")

        page.goto("/groups/_new/")
        page.get_by_label("Name", exact=True).fill("shops")
        judge()
        page.get_by_role("button", name="Create group").click()
        page.get_by_role("link", name="north").click()
        tiles = page.locator(".host-tile small")
        expect(tiles).to_have_text(["Free", "Free", "Down"])
        console.create("nodetemplates/", "fast", driver="inventory", config={"tags": {"disk": "ssd"}})
        console.add_cluster("shop", {"web": {"quantity": 2}}, "fast", groupName="shops")
        expect(tiles.first).to_contain_text("In use · shop/web-")
        judge()
        page.locator("#host-figures").get_by_role("link", name="Down").click()
        expect(page.locator("tbody tr")).to_contain_text("connection refused")
        expect(page.locator("#too-few")).to_contain_text("(1 down, 1 in use)")

        page.goto("/hostclusters/r2/")
        page.get_by_role("link", name="Add a host").click()
        expect(page.get_by_label("Host cluster")).to_have_value("r2")
        judge()
        judge("/locations/", "/hosts/", "/hostclusters/", "/groups/", "/groups/shops/", "/hostclusters/r1/")
        judge("/hosts/r1-01/", "/hosts/r2-01/", "/clusters/_new/", "/nodetemplates/fast/edit/", "/clusters/shop/")
        console.delete("clusters/shop/")
    assert not faults, "\n".join(faults)
