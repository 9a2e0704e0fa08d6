"""A member reaches their app on a real cluster: in Chromium, and with kubectl through the console."""

import hashlib
import os
import re
import subprocess

import httpx2 as httpx
import pytest
from playwright.sync_api import expect

from nodes.drivers.local.hostctl.image import WEB_IMAGE
from tests.support.browser import sign_in
from tests.support.console import ALL_ROLES
from tests.support.kubectl import Kubectl
from tests.support.waiting import eventually
from tests.support.world import PASSWORD

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
NAMESPACE = "/projects/shop/namespaces/shop/"
TALK = "echo '<b>ready</b>'; n=0; while sleep 0.2; do n=$((n+1)); echo line $n; done"


@pytest.fixture(scope="module", autouse=True)
def kubectl(console, page):
    """The kubeconfig that a member downloaded. The member's page stays open while their app starts."""
    console.build_cluster("c", {"all": ALL_ROLES})
    console.create("users/", "mel", password=PASSWORD)
    console.create("projects/", "shop", members=["mel"], clusters={"c": {"hard": {"cpu": 2}}})
    console.create("projects/shop/namespaces/", "shop", hard={"cpu": 1})
    console.until_phase(NAMESPACE[1:], "Available")
    sign_in(page, "mel", PASSWORD)
    page.goto(NAMESPACE)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download kubeconfig").click()
    download.value.save_as(console.folder / "kubeconfig")
    kubectl = Kubectl(console.folder / "kubeconfig")

    kubectl("create", "deployment", "web", f"--image={WEB_IMAGE}")
    talker = ("run", "talker", f"--image={WEB_IMAGE}", "--command", "--", "sh", "-c", TALK)
    eventually(lambda: kubectl.attempt(*talker).returncode == 0)
    kubectl("expose", "deployment", "web", "--port=80", "--target-port=8080", "--type=NodePort")
    kubectl("wait", "pod/talker", "--for=condition=Ready", "--timeout=180s")
    kubectl("rollout", "status", "deployment/web", "--timeout=180s")

    return kubectl


def test_a_link_to_the_node_port_appears_in_the_open_page_and_works(page):
    link = page.locator("#endpoints").get_by_role("link")
    url = link.get_attribute("href")

    def answers():
        try:
            return httpx.get(url, trust_env=False).is_success
        except httpx.TransportError:
            return False

    eventually(answers)
    with page.context.expect_page() as opened:
        link.click()
    expect(opened.value.locator("body")).to_contain_text("web-")
    opened.value.close()


def test_kubectl_follows_a_log(kubectl):
    with kubectl.running("logs", "--follow", "--tail=1", "talker") as log:
        first, *_, last = (int(log.stdout.readline().split()[-1]) for _ in range(5))
        assert last == first + 4


def test_kubectl_exec_returns_the_exit_status(kubectl):
    assert kubectl.attempt("exec", "talker", "--", "sh", "-c", "exit 7").returncode == 7


def test_kubectl_exec_streams_20_mib_unchanged(kubectl):
    data = os.urandom(20 << 20)
    echoed = subprocess.run(
        kubectl.command("exec", "-i", "talker", "--", "cat"), input=data, capture_output=True, timeout=200
    )
    assert hashlib.sha256(echoed.stdout).digest() == hashlib.sha256(data).digest(), echoed.stderr


def test_kubectl_forwards_a_port(kubectl):
    with kubectl.running("port-forward", "deployment/web", ":8080") as forward:
        port = re.search(r":(\d+) ->", forward.stdout.readline())[1]
        for _ in range(3):
            assert httpx.get(f"http://127.0.0.1:{port}/", trust_env=False).text.startswith("web-")


def test_a_deployment_is_scaled_in_the_page(page, kubectl):
    page.get_by_role("navigation", name="Sections").get_by_role("link", name="Workloads").click()
    page.get_by_role("button", name="One more replica of web").click()
    expect(page.get_by_role("row").filter(has_text="Deployment")).to_contain_text("2/2", timeout=120_000)
    page.get_by_role("button", name="One more replica of web").click(click_count=3)
    eventually(lambda: kubectl.get("deployment", "web")["spec"]["replicas"] == 5)
    page.get_by_label("Replicas of web").fill("1")
    page.keyboard.press("Enter")
    eventually(lambda: kubectl.get("deployment", "web")["spec"]["replicas"] == 1)


def test_a_log_is_followed_filtered_and_downloaded(page):
    page.get_by_role("link", name="Pods").click()
    page.get_by_role("link", name="Log of talker").click()
    lines = page.locator("#stream-log li:visible")
    expect(lines.first).to_have_text("<b>ready</b>")
    expect(page.locator("#stream-log")).to_contain_text(f"line {lines.count() + 5}")
    page.get_by_label("Only lines with").fill("READY")
    expect(lines).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text().startswith("<b>ready</b>\nline 1\n")


def test_the_terminal_runs_commands(page):
    page.get_by_role("link", name="Terminal").click()
    screen = page.locator(".xterm-rows")
    expect(screen).to_contain_text(re.compile(r"[#$]"))
    page.keyboard.type("echo $(hostname)-$((6*7)); stty size\n")
    expect(screen).to_contain_text("talker-42")
    expect(screen).to_contain_text(re.compile(r"\d\d 1\d\d"))


def test_removing_the_member_ends_their_open_sessions(console, page, kubectl):
    with kubectl.running("exec", "talker", "--", "sh", "-c", "echo in; sleep 600") as session:
        assert session.stdout.readline() == "in\n"
        console.patch("projects/shop/", members=[])
        assert session.wait() >= 0
    expect(page.locator("#stream-state")).to_have_text("Your access has ended.")
    assert "Traceback" not in console.output
