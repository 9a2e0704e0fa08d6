"""etcd and the control plane grow, shrink and are replaced while a client writes."""

import json
import time

import pytest

from tests.support.console import CONTROL, Console
from tests.support.etcd import ETCDCTL, raise_nospace_alarm, voters
from tests.support.stopping import stopped_at
from tests.support.traffic import Writer, api_servers
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
POOL = "clusters/c/nodepools/control/"


@pytest.fixture(scope="module")
def console():
    with Console() as shared:
        shared.start().build_cluster("c", {"control": CONTROL, "web": {}})
        with Writer(shared.kubectl("c"), lambda: api_servers(shared), pause=0.5) as writer:
            yield shared
        assert not writer.lost(shared.kubectl("c"))
        assert len(writer.written) > 10


def until_members(console, *names):
    console.until_nodes_ready("c", *names, "web-1")
    eventually(lambda: sorted(etcd(console)["statuses"]) == list(names) and etcd(console)["phase"] == "Ready")
    assert voters(console.host("c", names[0])) == list(names)
    assert len(console.host_folders()) == len(names) + 1
    served = console.host("c", "web-1").run("getent ahostsv4 kubernetes-api.moorage.internal").count("STREAM")
    assert served == len(names)


def etcd(console):
    return console.get("etcdclusters/c/")["status"]


def started_at(console, node):
    return console.host("c", node).run("systemctl show --property=ExecMainStartTimestampMonotonic etcd")


def test_two_members_join_as_learners_and_the_first_is_not_restarted(console):
    before = started_at(console, "control-1")
    console.patch(POOL, quantity=3)
    until_members(console, "control-1", "control-2", "control-3")
    steps = [line.partition(": ")[2][:8] for line in console.log_text("c").splitlines() if "etcd" in line]
    assert [step for step in steps if step in ("Added to", "Promoted")] == ["Added to", "Promoted"] * 2
    assert started_at(console, "control-1") == before
    assert etcd(console)["leader"] == "control-1" and etcd(console)["dbSize"] > 0


def test_a_replacement_survives_a_killed_worker_after_each_step(console):
    steps = [f"NEW.standing = '{state}' AND OLD.standing <> '{state}'" for state in ("Serving", "Retiring", "Left")]
    for number, condition in enumerate(["NEW.etcd_seed IS NOT NULL AND OLD.standing = 'Joining'", *steps]):
        # The worker dies after it has taken a step, and before it has recorded that.
        with stopped_at(console, "nodes_node", condition) as is_stopped:
            if number == 0:
                assert console.api.delete("clusters/c/nodes/control-1/").status_code == 202
            eventually(is_stopped, 300, lambda: console.log_text("c"))
            console.kill_worker()
            assert len(voters(console.host("c", "control-2"))) >= 3
            assert len(console.host_folders()) == 5
    until_members(console, "control-2", "control-3", "control-4")


def test_an_old_etcd_is_not_defragmented_while_it_has_room(console):
    host = console.host("c", "control-2")
    host.run(f"for n in $(seq 45); do head -c 1000000 /dev/zero | {ETCDCTL} put /ballast; done")
    revision = json.loads(host.run(f"{ETCDCTL} del /ballast -w json"))["header"]["revision"]
    host.run(f"{ETCDCTL} compact --physical {revision}")
    eventually(lambda: console.api.post("etcdclusters/c/retry/") and etcd(console)["dbSize"] > 40e6)
    time.sleep(10)  # nothing signals a decision not to act
    assert console.get("events/?kind=EtcdCluster&search=Defragmented")["count"] == 0  # that could corrupt 3.4.16


def test_every_member_is_defragmented_once_etcd_is_full(console):
    host = console.host("c", "control-2")
    raise_nospace_alarm(host, console.nodes("c")["control-2"]["status"]["rkeNode"]["address"], console.folder)
    console.api.post("etcdclusters/c/retry/")
    eventually(
        lambda: console.get("events/?kind=EtcdCluster&search=Defragmented")["count"] == 3, 150, lambda: etcd(console)
    )
    eventually(lambda: etcd(console)["dbSize"] < 20e6 and not etcd(console)["alarms"])


def test_a_removal_that_would_lose_the_quorum_is_refused(console):
    console.host("c", "control-4").lose_power()
    console.api.post("etcdclusters/c/retry/")
    eventually(lambda: etcd(console)["statuses"]["control-4"] == "Down", 120)
    refused = console.api.delete("clusters/c/nodes/control-3/")
    assert (refused.status_code, "quorum" in refused.text) == (409, True)


def test_three_members_shrink_to_one_and_the_dead_one_goes_first(console):
    eventually(lambda: console.node_phases("c")["control-4"] == "PoweredOff", 200)

    console.patch(POOL, quantity=1)
    until_members(console, "control-2")
    log = console.log_text("c")
    assert log.index("Removed control-4 from etcd") < log.index("Removed control-3 from etcd")
    for name in ("control-4", "control-3"):
        assert log.index(f"Removed {name} from etcd") < log.index(f"{name}: Removed the machine")
