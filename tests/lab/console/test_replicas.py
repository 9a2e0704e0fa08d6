"""Two of each process, under seeded faults. FAULT_SEED picks another order, and other changes."""

import random
import re

import pytest

from tests.support.console import BUILD_SECONDS, CONTROL, require_local_hosts
from tests.support.faults import CLUSTERS, SEED, Faults, People
from tests.support.replicated import Replicated
from tests.support.waiting import eventually
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts]
EVERY = [name for name in vars(Faults) if not name.startswith("_")]
SHORT = ["kill_the_leader", "kill_a_worker", "restart_valkey", "restart_postgresql"]
#: Once, as soon as a binary is half there.
CUT_SSH = """until find /opt/moorage -type f ! -perm -u+x -size +1M | grep -q .; do sleep 0.02; done
pkill -KILL -f 'sshd: moorage'; touch /run/cut"""


@pytest.fixture(scope="module")
def console():
    with Replicated() as shared:
        yield shared.start()


@pytest.fixture(scope="module")
def people(console, api_server):
    return People(console, api_server, random.Random(SEED))


def suffer(people, names, meanwhile):
    faults = Faults(people.console, people.server, people.chance)
    for name in people.chance.sample(names, len(names)):
        print(name)
        getattr(faults, name)(meanwhile)
        people.console.until_all_are_there()
    meanwhile()
    eventually(lambda: not people.differences(), 180, people.differences)
    assert people.refused


def followed(console):
    text = console.api.get(f"{console.url}/metrics").text
    return [float(count) for count in re.findall(r"^moorage_followed_clusters\S+ (\S+)$", text, re.MULTILINE)]


def assert_no_machine_is_doubled_or_orphaned(console, *names):
    console.until_nodes_ready("c", *names)
    assert console.host_folders() == sorted(console.host("c", name).folder for name in names)
    assert {each["metadata"]["name"] for each in console.kubectl("c").get("nodes")["items"]} == set(names)


def test_replicas_are_listed_and_watchers_share_the_clusters(console, people):
    assert sorted(console.states().values()) == ["Active"] * 5 + ["Leader"]
    webs = [each["spec"] for each in console.get("controlplanes/?search=web")["items"]]
    assert {(each["location"], each["port"]) for each in webs} == set(
        zip(("zone-0", "zone-1"), console.ports, strict=True)
    )
    eventually(lambda: len(counts := followed(console)) == 2 and sum(counts) == len(CLUSTERS))
    assert console.pages.get("/controlplanes/").text.count("Follows") == 2


def test_a_few_faults_lose_no_change(people):
    suffer(people, SHORT, people.work)


@pytest.mark.long
def test_killing_the_leader_cutting_ssh_and_filling_a_disk_in_the_middle_of_provisioning_loses_nothing(console, people):
    require_local_hosts()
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
    eventually(lambda: followed(console) == [len(CLUSTERS) + 1])
    for replica in (leader, ("worker", 1)):
        console.launch(replica)
    console.until_all_are_there()


@pytest.mark.long
def test_every_fault_while_a_pool_changes_and_a_host_is_cut_off(console, people):
    require_local_hosts()
    apart, wanted = console.host("c", "web-1"), [2]
    chain = "add chain ip wall in { type filter hook input priority 0; policy drop; }"
    apart.run(f"nft 'add table ip wall; {chain}'")

    def meanwhile():
        people.work()
        if people.chance.random() < 0.25:
            wanted.append(people.chance.choice((2, 3, 4)))
            people.ask("PATCH", "clusters/c/nodepools/web/", {"spec": {"quantity": wanted[-1]}}).raise_for_status()

    suffer(people, EVERY, meanwhile)
    if apart.folder.exists():  # a pool that shrinks drops it first
        apart.run("nft delete table ip wall")
    settled = ["Ready"] * (wanted[-1] + 1)
    eventually(lambda: list(console.node_phases("c").values()) == settled, BUILD_SECONDS, lambda: console.nodes("c"))
    assert_no_machine_is_doubled_or_orphaned(console, *console.nodes("c"))
    console.delete("clusters/c/")
    assert len(wanted) > 2 and console.host_folders() == []
