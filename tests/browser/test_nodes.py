"""Selections and a live drain, on an imported cluster whose pods end only when the test says so."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import node_state
from tests.support.objects import mark_pod_running, node_object, pdb_object, pod_object
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.long, pytest.mark.ordered]


@pytest.fixture(scope="module", autouse=True)
def kubectl(console, page, api_server):
    kubectl = api_server.kubectl
    kubectl.create(*map(node_object, ("n1", "n2", "n3")), pdb_object("keep-db", pod="db"))
    kubectl.create(pod_object("db", "n1"), pod_object("slow", "n1", owner=None, terminationGracePeriodSeconds=300))
    mark_pod_running(kubectl, "db")
    console.create("clusters/", "far", importedConfig={"kubeconfig": api_server.kubeconfig()})
    return kubectl


@pytest.fixture
def bar(page):
    return page.get_by_role("form", name="Selected nodes")


def test_a_selection_survives_live_updates(page, kubectl, bar):
    page.goto("/clusters/far/")
    page.get_by_label("Select n1").check()
    page.get_by_label("Select n2").check()
    expect(bar.get_by_role("button", name="Uncordon")).to_be_disabled()
    kubectl("cordon", "n2")
    kubectl.create(node_object("n0"))
    expect(node_state(page, "n0")).to_have_text("Ready")
    expect(node_state(page, "n2")).to_have_text("Cordoned")
    expect(bar).to_contain_text("2 selected")
    expect(page.get_by_label("Select n2")).to_be_checked()
    expect(bar.get_by_role("button", name="Uncordon")).to_be_enabled()


def test_the_selected_nodes_are_drained(page, bar):
    bar.get_by_role("button", name="Drain…").click()
    expect(page.get_by_role("heading", name="Drain 2 nodes")).to_be_visible()
    page.get_by_label("Evict pods that have no controller").check()
    page.get_by_label("Timeout").fill("600")
    page.get_by_role("button", name="Drain", exact=True).click()
    expect(node_state(page, "n2")).to_have_text("Drained")
    expect(node_state(page, "n1")).to_have_text("Draining")


def test_a_drain_shows_its_pods_leaving(page, kubectl):
    page.get_by_role("link", name="n1", exact=True).click()
    pods = page.locator("#drain li")
    expect(pods.filter(has_text="default/slow")).to_contain_text("Stopping")
    expect(pods.filter(has_text="default/db")).to_contain_text("PodDisruptionBudget keep-db")
    kubectl("delete", "pod", "slow", "--force")
    expect(page.locator("#drain")).to_contain_text("1 of 2 pods gone")


def test_a_stopped_drain_leaves_the_node_cordoned(page):
    page.get_by_role("button", name="Stop draining").click()
    expect(page.locator("#object-title .state")).to_have_text("Cordoned")
    expect(page.locator("#drain")).to_have_count(0)


def test_a_taint_is_added_in_the_form(page):
    page.get_by_role("link", name="Edit").click()
    page.get_by_role("button", name="Add a taint").click()
    page.locator(".taint-row").get_by_label("Key").fill("gpu")
    page.get_by_label("Effect").select_option("NoExecute")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#metadata b")).to_have_text("gpu:NoExecute")


def test_select_all_uncordons_only_the_cordoned_nodes(page, kubectl, bar):
    page.goto("/nodes/")
    page.get_by_label("Select all").check()
    bar.get_by_role("button", name="Uncordon").click()
    expect(page.locator("main")).to_contain_text("Asked to uncordon n1, n2.")
    eventually(lambda: not any(node["spec"].get("unschedulable") for node in kubectl.get("nodes")["items"]))
