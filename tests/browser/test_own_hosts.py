"""The user's own hosts, one behind a bastion, become a cluster in the browser, and later another."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_from_sidebar
from tests.support.console import BUILD_SECONDS
from tests.support.foreign import ForeignHosts, public
from tests.support.workloads import assert_pods_reach_each_other, deploy_web
from tests.support.world import new_key

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
KEY = new_key()
CONTROL = ("etcd", "Control plane")
WORKER = ("Worker",)
BUILD_TIMEOUT = {"timeout": BUILD_SECONDS * 1000}


@pytest.fixture(scope="module")
def hosts():
    with ForeignHosts() as lab:
        yield lab.boot("jump", "hidden", "plain", "with-sudo")


def create_cluster(page, name, gate, rows):
    page.goto("/clusters/_new/")
    for _ in range(2):
        page.get_by_role("button", name="Remove this pool").first.click()
    page.locator("#id_name").fill(name)
    for node, (host, user, roles) in rows.items():
        page.get_by_role("button", name="Add a host").click()
        row = page.get_by_role("group", name="Host", exact=True).last
        for label, text in {"Name": node, "Address": host.address, "User": user}.items():
            row.get_by_label(label, exact=True).fill(text)
        for role in ("etcd", "Control plane", "Worker"):
            row.get_by_label(role, exact=True).set_checked(role in roles)
        if node == "hidden":
            row.locator("summary", has_text="Bastion").click()
            for label, text in {"address": gate.address, "user": "moorage", "private key": gate.key}.items():
                row.get_by_label(f"Bastion's {label}", exact=True).fill(text)
    page.get_by_role("button", name="Create cluster").click()
    page.wait_for_url(f"/clusters/{name}/")
    expect(page.locator("#object-title .state")).to_have_text("Ready", **BUILD_TIMEOUT)
    expect(page.locator("#nodes tr[id] .state")).to_have_text(["Ready"] * 3, **BUILD_TIMEOUT)


def delete_cluster(page, name, hosts):
    page.get_by_role("link", name="Delete").click()
    expect(page.locator("main")).to_contain_text(f"Kubernetes and its data on the host {hosts[0].address}")
    page.get_by_label("to confirm").fill(name)
    page.get_by_role("button", name="Delete cluster").click()
    expect(page.get_by_role("heading", name="No clusters yet")).to_be_visible(**BUILD_TIMEOUT)


@pytest.fixture(scope="module", autouse=True)
def disks_before(hosts):
    _, hidden, plain, with_sudo = hosts
    hidden.add_user("root", KEY, sudo=False)
    plain.add_user("root", KEY, sudo=False)
    with_sudo.add_user("deploy", KEY, sudo=True)
    hidden.hide_from_console()
    with_sudo.write("/srv/volume/precious", "kept")
    with_sudo.run("apt-get -qq install iptables && iptables -P FORWARD DROP")  # as Docker leaves it
    return [host.disk() for host in hosts]


def test_an_ssh_credential_takes_only_a_private_key(page):
    open_from_sidebar(page, "Machines", "Credentials")
    page.get_by_role("link", name="Create credential").click()
    page.get_by_label("Driver").select_option("ssh")
    page.wait_for_url("**driver=ssh")
    page.get_by_label("Name", exact=True).fill("ops")
    page.get_by_label("Private key").fill(public(KEY))
    page.get_by_role("button", name="Create credential").click()
    expect(page.locator(".field-error")).to_contain_text("This is a public key")
    page.get_by_label("Private key").fill(KEY)
    page.get_by_role("button", name="Create credential").click()
    page.get_by_role("button", name="Test").click()
    expect(page.get_by_role("status").first).to_contain_text("ops passed its test")


def test_three_own_hosts_become_a_cluster(console, hosts, page):
    gate, hidden, plain, with_sudo = hosts
    rows = {
        "hidden": (hidden, "root", WORKER),
        "plain": (plain, "root", CONTROL),
        "with-sudo": (with_sudo, "deploy", WORKER),
    }
    create_cluster(page, "first", gate, rows)
    kubectl = console.kubectl("first")
    deploy_web(kubectl, 2)
    assert_pods_reach_each_other(kubectl, ("hidden", "with-sudo"))


def test_deleting_the_cluster_leaves_the_hosts_as_they_were(hosts, disks_before, page):
    _, hidden, _, with_sudo = hosts
    # This is how a local volume is mounted. Its name has a space on purpose.
    with_sudo.run("mkdir '/var/lib/kubelet/a volume'; mount --bind /srv/volume '/var/lib/kubelet/a volume'")
    delete_cluster(page, "first", [hidden])

    assert with_sudo.run("cat /srv/volume/precious") == "kept"
    assert [host.disk() ^ was for host, was in zip(hosts, disks_before, strict=True)] == [set()] * 4
    assert with_sudo.run("iptables -S") == "-P INPUT ACCEPT\n-P FORWARD DROP\n-P OUTPUT ACCEPT\n"
    running = "pgrep -l 'kube|etcd|shim|httpd|coredns' || true; ctr -n k8s.io containers list --quiet"
    assert [host.run(running) for host in hosts] == [""] * 4


def test_the_hosts_form_another_cluster_whose_api_server_is_behind_the_bastion(console, hosts, page):
    gate, hidden, plain, with_sudo = hosts
    rows = {
        "hidden": (hidden, "root", CONTROL),
        "plain": (plain, "root", WORKER),
        "with-sudo": (with_sudo, "deploy", WORKER),
    }
    create_cluster(page, "second", gate, rows)
    proxied = console.proxied(console.api, clusterName="second")
    deploy_web(proxied, 2)
    assert_pods_reach_each_other(proxied, ("plain", "with-sudo"))
    delete_cluster(page, "second", [hidden])
