"""A node's diagnosis, logs and terminal, and a patch run, all in the browser."""

import pytest
from playwright.sync_api import expect

from tests.support.axe import assert_no_faults
from tests.support.browser import open_tab
from tests.support.console import ALL_ROLES
from tests.support.packages import publish

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
LONG = {"timeout": 200_000}
NODE = "/clusters/c/nodes/all-1/"


@pytest.fixture(scope="module", autouse=True)
def host(console, page):
    page.on("dialog", lambda dialog: dialog.accept())
    console.build_cluster("c", {"all": ALL_ROLES})
    return console.host("c", "all-1")


def test_a_fault_shows_its_cause_and_is_repaired(page, host):
    page.goto(NODE)
    host.run("systemctl kill --kill-whom=main --signal=STOP kube-proxy")
    page.locator("#diagnose").click()
    expect(page.locator("#diagnosis")).to_contain_text("kube-proxy is running, and does not respond")
    assert_no_faults(page)
    page.locator("#repair").click()
    expect(page.locator("#diagnosis")).to_have_count(0)


def test_a_units_log_is_followed(page, host):
    page.get_by_role("link", name="Logs").click()
    page.get_by_role("link", name="moorage-watchdog").click()
    expect(page.locator("#stream-state")).to_have_text("Following.")
    host.run("nft delete table ip moorage")
    expect(page.locator("#stream-log")).to_contain_text("Restored the pod network's rules")
    assert_no_faults(page)


def test_the_terminal_is_off_until_the_tenant_turns_it_on(console, page):
    page.get_by_role("link", name="Terminal").click()
    expect(page.locator("#refused")).to_contain_text("Host terminals are off")
    page.get_by_role("link", name="Open the platform's settings").click()
    page.get_by_label("Host terminals").check()
    page.get_by_role("button", name="Create platform").click()
    page.goto(f"{NODE}terminal/")
    expect(page.locator("#terminal")).to_contain_text("root@all-1")
    page.keyboard.type("echo $((6 * 7)) $(id -un)\n")
    expect(page.locator("#terminal")).to_contain_text("42 root")


def test_turning_it_off_ends_the_session_and_both_ends_are_audited(console, page, host):
    console.patch("platforms/default/", hostTerminal=False)
    expect(page.locator("#stream-state")).to_have_text("Your access has ended.")
    assert [
        console.get(f"audit/?search={verb} the host")["count"] for verb in ("root terminal on", "the terminal on")
    ] == [1, 1]
    assert host.attempt("pgrep -x bash").stdout == ""


def test_a_support_bundle_is_downloaded_twice(page):
    page.goto(NODE)
    for _ in range(2):
        with page.expect_download() as download:
            page.locator("#support-bundle").click()
        assert download.value.suggested_filename.startswith("support-all-1-")


def test_a_patch_run_is_planned_and_started_outside_its_window(console, page, host):
    host.run(f"dpkg --install {publish(host, 'greeter', '1', {'/greeting': 'old'})}")
    publish(host, "greeter", "2", {"/greeting": "new"})
    page.goto("/clusters/c/edit/")
    page.get_by_text("Maintenance window", exact=True).click()
    tomorrow_but_one = host.run("date -d '+2 days' +%a").strip()
    for label, text in {
        "Days": tomorrow_but_one,
        "Opens at": "1:00",
        "Closes at": "2:00",
        "Time zone": "europe/berlin",
    }.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_role("button", name="Save").click()
    open_tab(page, "Nodes", "Operations")
    expect(page.locator("#hosts")).to_contain_text("01:00 to 02:00 (Europe/Berlin)")
    page.locator("#patch").click()
    expect(page.locator("#plan")).to_contain_text("The Kubernetes API is unavailable meanwhile")
    assert_no_faults(page)
    page.get_by_role("button", name="Start now").click()
    expect(page.locator("#object-title")).to_contain_text("Done", **LONG)
    assert host.run("cat /greeting") == "new"


def test_a_rotations_plan_names_the_kubeconfigs_that_stop_working(console, page):
    console.kubectl("c")
    page.goto("/clusters/c/certificates/")
    page.get_by_role("link", name="Rotate keys").click()
    page.get_by_role("button", name="Create operation").click()
    expect(page.locator("#effects")).to_contain_text("admin (the whole cluster)")
    assert_no_faults(page)
    assert "Traceback" not in console.output
