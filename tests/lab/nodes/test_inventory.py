"""The driver `inventory`, on hosts that no console created."""

import asyncio
from datetime import timedelta

import pytest
from django.utils import timezone

from console.core.net import ssh
from nodes.inventory.models import Host
from nodes.models import Node, NodePool
from tests.support.console import ALL_ROLES, BUILD_SECONDS
from tests.support.foreign import ForeignHosts, public
from tests.support.waiting import eventually
from tests.support.world import conditions, new_key, reconcile_due

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
KEYS = "/etc/ssh/authorized_keys/moorage"


@pytest.fixture(scope="module")
def hosts():
    with ForeignHosts() as lab:
        yield dict(zip(("h1", "h2", "h3"), lab.boot("h1", "h2", "h3"), strict=True))


def add_host(person, name, host, **spec):
    person.create("cloudcredentials/", name, driver="ssh", config={"sshKey": host.key})
    spec = {"fqdn": host.address, "sshUser": "moorage", "sshCredential": name, "location": "north", **spec}
    person.create("hosts/", name, **spec)


def accepts_key(host, key, user="moorage"):
    async def attempt():
        (await ssh.connect(ssh.Hop(address=host.address, user=user, key=key, trusted=True))).close()

    try:
        asyncio.run(attempt())
    except ssh.SshError as error:
        assert error.reason == ssh.LOGIN_REFUSED
        return False
    return True


@pytest.fixture
def site(transactional_db, world):
    """A superuser with a location and a cluster. Reconcilers run in this process, without the engine."""
    world.root.create("locations/", "north")
    world.root.create("clusters/", "c", rkeConfig={})
    return world.root


def probed(site, name="h1"):
    site.api("POST", f"hosts/{name}/retry/")
    reconcile_due(Host)
    return site.get(f"hosts/{name}/")["status"]


def allocate(site, **spec):
    site.create("nodetemplates/", "t", driver="inventory", **spec)
    site.create("clusters/c/nodepools/", "w", nodeTemplateName="t")
    reconcile_due(Host, NodePool, Node)
    assert Node.objects.get().condition("Saved").status, Node.objects.get().conditions


def test_a_probe_finds_why_a_host_cannot_be_allocated(site, hosts):
    host = hosts["h1"]
    add_host(site, "h1", host, port=22)
    found = probed(site)
    assert (found["phase"], found["hostKeyFingerprint"]) == ("Free", host.fingerprint)
    assert found["facts"]["internalAddress"] == host.address and "Debian" in found["statuses"]["Info"]
    revision = Host.objects.get().revision
    assert probed(site) == found and Host.objects.get().revision == revision

    host.write("/etc/kubernetes/admin.conf", "theirs")
    found = probed(site)
    assert found["phase"] == "Down" and "another Kubernetes" in found["statuses"]["Error"]
    host.run("rm -r /etc/kubernetes")
    host.write("/etc/moorage/owner", "1234 elsewhere/web-1")
    assert {"phase": "InUse", "usedBy": "elsewhere/web-1"}.items() <= probed(site).items()
    host.run("rm -r /etc/moorage")
    host.change_host_key()
    assert "edit the host and give the new fingerprint" in probed(site)["statuses"]["Error"]
    site.patch("hosts/h1/", hostKeyFingerprint=host.fingerprint)
    assert probed(site)["phase"] == "Free"


def test_releasing_a_host_removes_the_added_keys_also_from_a_users_home(site, hosts):
    host, extra = hosts["h2"], new_key()
    host.run("useradd --create-home --password '*' ops; echo 'ops ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ops")
    host.write("/etc/ssh/authorized_keys/ops", public(host.key))
    host.run(
        "printf 'Match User ops\\nAuthorizedKeysFile .ssh/keys /etc/ssh/authorized_keys/%%u\\n' >> /etc/ssh/sshd_config"
    )
    host.run("systemctl restart ssh")
    before = host.disk()
    add_host(site, "h2", host, sshUser="ops")
    allocate(site, config={"authorizedKey": f"{public(extra)} me@laptop"}, authKey=new_key())
    own = Node.objects.get().ssh_key
    assert accepts_key(host, extra, "ops") and accepts_key(host, own, "ops") and "moorage-ca" in host.run("sshd -T")
    assert {"phase": "InUse", "usedBy": "c/w-1"}.items() <= probed(site, "h2").items()

    site.patch("clusters/c/nodepools/w/", quantity=0)
    reconcile_due(NodePool, Node, Host)
    assert site.get("hosts/h2/")["status"]["phase"] == "Free" and host.disk() == before
    assert not (accepts_key(host, extra, "ops") or accepts_key(host, own, "ops"))


def test_a_host_that_could_not_be_wiped_is_allocated_again_only_after_a_wipe(site, hosts):
    host, route = hosts["h3"], "clusters/c/nodes/w-1/"
    host.run(f"truncate -s -1 {KEYS}")  # as some editors leave it
    add_host(site, "h3", host)
    allocate(site)
    host.hide_from_console()
    site.api("DELETE", route)
    reconcile_due(NodePool, Node)
    assert "SSH to" in conditions(site.get(route))["Reconciled"]["message"]
    Node.objects.filter(name="w-1").update(deleted_at=timezone.now() - timedelta(minutes=5))
    assert "host h3" in site.api("DELETE", f"{route}?force=true").json()["leftovers"][0]
    assert probed(site, "h3")["phase"] == "Down"

    host.write("/usr/local/bin/systemctl", "#!/bin/sh\necho broken >&2; exit 1\n")
    host.run("chmod +x /usr/local/bin/systemctl; nft delete table ip hide")
    assert probed(site, "h3")["statuses"]["Error"] == "It could not be wiped. broken"
    reconcile_due(NodePool, Node)
    assert Node.objects.get().status_message.endswith("(1 down).")

    host.run("rm /usr/local/bin/systemctl")
    assert probed(site, "h3")["phase"] == "Free" and host.run(f"cat {KEYS}").split() == public(host.key).split()
    reconcile_due(Node)
    assert Node.objects.get().condition("Saved").status
    site.patch("clusters/c/nodepools/w/", quantity=0)
    reconcile_due(NodePool, Node)
    assert host.run("ls /etc | grep -c moorage || true") == "0\n"


def test_two_pools_race_for_the_last_host_and_a_released_host_joins_another_cluster(console, hosts):
    console.start()
    console.create("locations/", "north")
    console.create("nodetemplates/", "stock", driver="inventory")
    before = {name: host.disk() for name, host in hosts.items()}
    for name, host in hosts.items():
        add_host(console, name, host)
        console.until_phase(f"hosts/{name}/", "Free", 120)

    def holders():
        return {item["metadata"]["name"]: item["status"]["usedBy"] for item in console.get("hosts/")["items"]}

    for name in ("east", "west"):
        console.add_cluster(name, {"m": ALL_ROLES, "w": {"quantity": 0}}, "stock")
    for name in ("east", "west"):
        console.until_nodes_ready(name, "m-1")
    # One file, so that both pools grow in the same instant.
    grown = [
        {"kind": "NodePool", "metadata": {"name": "w", "namespace": name}, "spec": {"quantity": 1}}
        for name in ("east", "west")
    ]
    console.api.post("apply/", json=[{"apiVersion": "moorage.io/v1", **pool} for pool in grown]).raise_for_status()
    [last] = eventually(lambda: [name for name, holder in holders().items() if holder.endswith("/w-1")])
    winner = holders()[last].partition("/")[0]
    [loser] = {"east", "west"} - {winner}
    console.until_nodes_ready(winner, "m-1", "w-1")
    waiting = conditions(console.get(f"clusters/{loser}/nodepools/w/"))["Updated"]
    assert waiting["reason"] == "TooFewHosts" and "(3 in use)" in waiting["message"]
    assert set(holders().values()) == {"east/m-1", "west/m-1", f"{winner}/w-1"}
    hosts[last].write("/var/lib/kubelet/pods/left-over", "the winner's data")

    console.patch(f"clusters/{winner}/nodepools/w/", quantity=0)
    eventually(lambda: holders()[last] == f"{loser}/w-1", BUILD_SECONDS, holders)
    console.until_nodes_ready(loser, "m-1", "w-1")
    console.until_nodes_ready(winner, "m-1")
    assert console.nodes(loser)["w-1"]["status"]["rkeNode"]["address"] == hosts[last].address
    assert hosts[last].attempt("test -e /var/lib/kubelet/pods/left-over").returncode == 1

    for name in ("east", "west"):
        console.delete(f"clusters/{name}/")
    eventually(lambda: console.get("locations/north/")["status"]["hostCounts"] == {"Free": 3}, 120)
    assert {name: host.disk() for name, host in hosts.items()} == before
