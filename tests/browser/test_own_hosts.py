import pytest
from playwright.sync_api import expect

from tests.support.console import BUILD_SECONDS
from tests.support.foreign import ForeignHosts, public
from tests.support.workloads import assert_pods_reach_each_other, deploy_web
from tests.support.world import new_key

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
PATIENT = {"timeout": BUILD_SECONDS * 1000}


@pytest.fixture
def hosts():
    with ForeignHosts() as lab:
        yield lab.boot("gate", "hidden", "plain", "with-sudo")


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
    expect(page.locator("#object-title .state")).to_have_text("Ready", **PATIENT)
    expect(page.locator("#nodes tr[id] .state")).to_have_text(["Ready"] * 3, **PATIENT)


def delete_cluster(page, name, hosts):
    page.get_by_role("link", name="Delete").click()
    expect(page.locator("main")).to_contain_text(f"Kubernetes and its data on the host {hosts[0].address}")
    page.get_by_label("to confirm").fill(name)
    page.get_by_role("button", name="Delete cluster").click()
    expect(page.get_by_role("heading", name="No clusters yet")).to_be_visible(**PATIENT)


def test_three_foreign_hosts_become_a_cluster_and_can_do_so_again(console, hosts, page):
    gate, hidden, plain, with_sudo = hosts
    key = new_key()
    hidden.add_user("root", key, sudo=False)
    plain.add_user("root", key, sudo=False)
    with_sudo.add_user("deploy", key, sudo=True)
    hidden.hide_from_console()
    with_sudo.write("/srv/volume/precious", "kept")
    with_sudo.run("iptables -P FORWARD DROP")  # as Docker leaves it
    before = [host.disk() for host in hosts]

    page.get_by_role("link", name="Credentials").click()
    page.get_by_role("link", name="Create credential").click()
    page.get_by_label("Driver").select_option("ssh")
    page.wait_for_url("**driver=ssh")
    page.get_by_label("Name", exact=True).fill("ops")
    page.get_by_label("Private key").fill(public(key))
    page.get_by_role("button", name="Create credential").click()
    expect(page.locator(".field-error")).to_contain_text("This is a public key")
    page.get_by_label("Private key").fill(key)
    page.get_by_role("button", name="Create credential").click()
    page.get_by_role("button", name="Test").click()
    expect(page.get_by_role("status").first).to_contain_text("ops passed its test")

    control, worker = ("etcd", "Control plane"), ("Worker",)
    rows = {
        "hidden": (hidden, "root", worker),
        "plain": (plain, "root", control),
        "with-sudo": (with_sudo, "deploy", worker),
    }
    create_cluster(page, "first", gate, rows)
    kubectl = console.kubectl("first")
    deploy_web(kubectl, 2)
    assert_pods_reach_each_other(kubectl, ("hidden", "with-sudo"))
    # As a local volume is mounted, and with a space in its name.
    with_sudo.run("mkdir '/var/lib/kubelet/a volume'; mount --bind /srv/volume '/var/lib/kubelet/a volume'")
    delete_cluster(page, "first", [hidden])

    assert with_sudo.run("cat /srv/volume/precious") == "kept"
    assert [host.disk() ^ was for host, was in zip(hosts, before, strict=True)] == [set()] * 4
    assert with_sudo.run("iptables -S") == "-P INPUT ACCEPT\n-P FORWARD DROP\n-P OUTPUT ACCEPT\n"
    running = "pgrep -l 'kube|etcd|shim|httpd|coredns' || true; ctr -n k8s.io containers list --quiet"
    assert [host.run(running) for host in hosts] == [""] * 4

    # This time the console reaches the API server, too, only through the bastion.
    create_cluster(page, "second", gate, rows | {"hidden": (hidden, "root", control), "plain": (plain, "root", worker)})
    proxied = console.proxied(console.api, clusterName="second")
    deploy_web(proxied, 2)
    assert_pods_reach_each_other(proxied, ("plain", "with-sudo"))
    delete_cluster(page, "second", [hidden])
