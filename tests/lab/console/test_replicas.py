"""Two of each process, under seeded faults. FAULT_SEED picks another order, and other changes."""

import random
import re

import pytest

from tests.support.console import BUILD_SECONDS, CONTROL
from tests.support.faults import CLUSTERS, SEED, Faults, Users
from tests.support.replicated import Replicated
from tests.support.waiting import eventually
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.ordered]
ALL_FAULTS = [name for name in vars(Faults) if not name.startswith("_")]
QUICK_FAULTS = ["kill_the_leader", "kill_a_worker", "restart_valkey", "restart_postgresql"]
#: Cuts the console's SSH connection once, in the middle of copying a binary.
CUT_SSH = """until find /opt/moorage -type f ! -perm -u+x -size +1M | grep -q .; do sleep 0.02; done
pkill -KILL -f 'sshd: moorage'; touch /run/cut"""


@pytest.fixture(scope="module")
def console():
    with Replicated() as shared:
        yield shared.start()


@pytest.fixture(scope="module")
def users(console, api_server):
    return Users(console, api_server, random.Random(SEED))


def inject(users, names, meanwhile):
    faults = Faults(users.console, users.server, users.random)
    for name in users.random.sample(names, len(names)):
        print(name)
        getattr(faults, name)(meanwhile)
        users.console.until_all_are_up()
    meanwhile()
    eventually(lambda: not users.differences(), 180, users.differences)
    assert users.refused


def watched_counts(console):
    text = console.api.get(f"{console.url}/metrics").text
    return [float(count) for count in re.findall(r"^moorage_followed_clusters\S+ (\S+)$", text, re.MULTILINE)]


def assert_no_machine_is_doubled_or_orphaned(console, *names):
    console.until_nodes_ready("c", *names)
    assert console.host_folders() == sorted(console.host("c", name).folder for name in names)
    assert {node["metadata"]["name"] for node in console.kubectl("c").get("nodes")["items"]} == set(names)


def test_replicas_are_listed_and_watchers_share_the_clusters(console, users):
    assert sorted(console.states().values()) == ["Active"] * 5 + ["Leader"]
    webs = [item["spec"] for item in console.get("controlplanes/?search=web")["items"]]
    assert {(web["location"], web["port"]) for web in webs} == set(
        zip(("zone-0", "zone-1"), console.ports, strict=True)
    )
    eventually(lambda: len(counts := watched_counts(console)) == 2 and sum(counts) == len(CLUSTERS))
    assert console.pages.get("/controlplanes/").text.count("Follows") == 2


def test_a_few_faults_lose_no_change(users):
    inject(users, QUICK_FAULTS, users.work)


@pytest.mark.hosts
@pytest.mark.long
def test_killing_the_leader_cutting_ssh_and_filling_a_disk_in_the_middle_of_provisioning_loses_nothing(console, users):
    # With no control plane yet the cluster waits, which leaves time to lay the traps.
    console.add_cluster("c", {"web": {"quantity": 2}})
    eventually(lambda: console.node_phases("c") == {"web-1": "Waiting", "web-2": "Waiting"}, BUILD_SECONDS)
    cut, full = console.host("c", "web-1"), console.host("c", "web-2")
    cut.write("/run/cut.sh", CUT_SSH)
    cut.run("systemd-run sh /run/cut.sh")
    full.run("mkdir -p /opt/moorage; mount -t tmpfs -o size=20m tmpfs /opt/moorage")
    console.create("clusters/c/nodepools/", "control", nodeTemplateName="this-machine", **CONTROL)

    eventually(lambda: "Started etcd" in console.log_text("c"), BUILD_SECONDS)
    with console.database() as database:
        [[held]] = database.execute("SELECT count(lease) FROM clusters_cluster WHERE name = 'c'")
    leader = console.leader()
    for replica in (leader, ("worker", 0), ("worker", 1)):
        console.kill(replica)
    console.launch(("worker", 0))
    assert held == 1 and console.leader() != leader

    failed = console.until_phase("clusters/c/nodes/web-2/", "Failed")
    assert "No space left on device" in conditions(failed)["Reconciled"]["message"]
    full.run("mount -o remount,size=1g /opt/moorage")
    console.api.post("clusters/c/nodes/web-2/retry/").raise_for_status()
    assert_no_machine_is_doubled_or_orphaned(console, "control-1", "web-1", "web-2")
    assert cut.attempt("test -e /run/cut").returncode == 0
    eventually(lambda: watched_counts(console) == [len(CLUSTERS) + 1])
    for replica in (leader, ("worker", 1)):
        console.launch(replica)
    console.until_all_are_up()


@pytest.mark.hosts
@pytest.mark.long
def test_every_fault_while_a_pool_changes_and_a_host_is_cut_off(console, users):
    cut_off, wanted = console.host("c", "web-1"), [2]
    chain = "add chain ip wall in { type filter hook input priority 0; policy drop; }"
    cut_off.run(f"nft 'add table ip wall; {chain}'")

    def meanwhile():
        users.work()
        if users.random.random() < 0.25:
            wanted.append(users.random.choice((2, 3, 4)))
            users.request("PATCH", "clusters/c/nodepools/web/", {"spec": {"quantity": wanted[-1]}}).raise_for_status()

    inject(users, ALL_FAULTS, meanwhile)
    if cut_off.folder.exists():  # a pool that shrinks drops it first
        cut_off.run("nft delete table ip wall")
    settled = ["Ready"] * (wanted[-1] + 1)
    eventually(lambda: list(console.node_phases("c").values()) == settled, BUILD_SECONDS, lambda: console.nodes("c"))
    assert_no_machine_is_doubled_or_orphaned(console, *console.nodes("c"))
    console.delete("clusters/c/")
    assert len(wanted) > 2 and console.host_folders() == []
