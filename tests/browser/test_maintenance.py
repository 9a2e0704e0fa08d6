"""An upgrade, a rotation, an add-on, a restore and a transfer, all in the browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_tab
from tests.support.console import ALL_ROLES

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
LONG = {"timeout": 150_000}
PASSPHRASE = "a long way from shore"


@pytest.fixture(scope="module", autouse=True)
def cluster(console, page):
    page.on("dialog", lambda dialog: dialog.accept())
    console.build_cluster("c", {"all": ALL_ROLES}, kubernetesVersion="1.33")


@pytest.fixture
def title(page):
    return page.locator("#object-title")


def test_a_plan_that_changed_since_it_was_shown_is_not_approved(console, page):
    kubectl = console.kubectl("c")
    kubectl("-n", "kube-system", "create", "pdb", "dns", "--selector=k8s-app=kube-dns", "--min-available=1")

    page.goto("/clusters/c/edit/")
    page.get_by_label("Kubernetes version").select_option(index=0)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#rehearsal")).to_contain_text("PodDisruptionBudget dns allows no disruption")
    kubectl("-n", "kube-system", "delete", "pdb", "dns")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("The plan has changed since you looked")).to_be_visible()
    expect(page.locator("#rehearsal")).to_contain_text("no pod or PodDisruptionBudget would block")


def test_an_approved_upgrade_is_paused_and_resumed(page):
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("#conditions")).to_contain_text("Restarting kube-apiserver", **LONG)
    page.locator("#pause").click()
    expect(page.locator("#plan")).to_contain_text("Paused between two steps", **LONG)
    page.locator("#resume").click()
    expect(page.locator("#plan")).to_have_count(0, **LONG)


def test_a_rotation_shows_new_serial_numbers(page):
    open_tab(page, "Access", "Certificates")
    serial = page.get_by_role("row").filter(has_text="kube-scheduler").locator("code")
    before = serial.inner_text()
    page.locator("#rotate").click()
    expect(serial).not_to_have_text(before)


def test_an_add_on_is_created_from_a_manifest(page, title):
    open_tab(page, "Workloads", "Add-ons")
    page.get_by_role("link", name="Create add-on").click()
    page.get_by_label("Name", exact=True).fill("note")
    page.get_by_text("A manifest", exact=True).click()
    page.get_by_label("Manifest", exact=True).fill("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: note}\n")
    page.get_by_role("button", name="Create add-on").click()
    expect(title).to_contain_text("Ready")


def test_the_snapshot_from_before_the_upgrade_is_restored(page, title):
    page.goto("/clusters/c/snapshots/")
    page.get_by_role("link", name="before-1-34").click()
    expect(page.locator("#counts")).to_contain_text("clusterroles")
    page.locator("#restore").click()
    page.get_by_label("to confirm").fill("c")
    page.get_by_role("button", name="Restore").click()
    expect(page.locator("#condition-restored")).to_contain_text("Restored from the snapshot", **LONG)
    expect(title).to_contain_text("Ready", **LONG)


def test_the_cluster_is_released_forgotten_and_adopted_again(console, page, title):
    page.locator("#release").click()
    for label in ("Passphrase for the bundle", "The same again"):
        page.get_by_label(label).fill(PASSPHRASE)
    with page.expect_download() as download:
        page.get_by_role("button", name="Release").click()
    page.goto("/clusters/c/")
    expect(title).to_contain_text("Released")
    page.get_by_role("link", name="Forget").click()
    page.get_by_label("to confirm").fill("c")
    page.get_by_role("button", name="Forget").click()
    page.get_by_role("link", name="Adopt").click()
    page.get_by_label("Or choose a file").first.set_input_files(download.value.path())
    page.get_by_label("Passphrase").fill(PASSPHRASE)
    page.get_by_role("button", name="Adopt cluster").click()
    expect(page.locator("#condition-managed")).to_contain_text("This console adopted it", **LONG)
    expect(title).to_contain_text("Ready", **LONG)
    assert "Traceback" not in console.output
