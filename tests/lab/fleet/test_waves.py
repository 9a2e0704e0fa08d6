"""Changes go through three real clusters of one host each, in two waves."""

import pytest

from nodes.binaries.conda_forge import VERSIONS
from tests.support.console import ALL_ROLES, SHORT_LEASE, Console
from tests.support.packages import publish
from tests.support.waiting import eventually
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]

NEW, OLD = VERSIONS[:2]
FIRST, *OTHERS = CLUSTERS = ("canary", "east", "west")
TEMPLATE = "clustertemplates/edge/"
SCHEDULER = "/etc/systemd/system/kube-scheduler.service"
OBSTACLE = f"{SCHEDULER}.d/obstacle.conf"


class Update:
    def __init__(self, console, name, **spec):
        self.console, self.route = console, f"fleetupdates/{name}/"
        console.create("fleetupdates/", name, **{"waveSizes": [1, 2], "soakSeconds": 0, **spec})
        self.plan = self.until("AwaitingApproval")["plan"]

    @property
    def status(self):
        return self.console.get(self.route)["status"]

    @property
    def states(self):
        return [cluster["state"] for cluster in self.status["plan"]["clusters"]]

    def post(self, action, **body):
        answer = self.console.api.post(f"{self.route}{action}/", json=body)
        assert answer.status_code == 202, answer.text

    def until(self, phase, seconds=400):
        def reached():
            status = self.status
            assert "Traceback" not in self.console.output, self.console.output
            assert status["phase"] == phase or status["phase"] not in ("Stopped", "Failed"), status["message"]
            return status["phase"] == phase and status

        return eventually(reached, seconds, lambda: self.status, max_pause=1)


@pytest.fixture(scope="module")
def console():
    with Console(**SHORT_LEASE) as shared:
        pools = {"all": {"nodeTemplateName": "this-machine", **ALL_ROLES}}
        cluster = {"kubernetesVersion": OLD, "rkeConfig": {}}
        shared.start().create("clustertemplates/", "edge", cluster=cluster, nodePools=pools)
        for name in CLUSTERS:
            document = {"metadata": {"name": name, "labels": {"env": "edge"}}, "spec": {"template": {"name": "edge"}}}
            shared.api.post("clusters/", json=document).raise_for_status()
        for name in CLUSTERS:
            shared.until_nodes_ready(name, "all-1")
        yield shared


@pytest.fixture(scope="module")
def hosts(console):
    return {name: console.host(name, "all-1") for name in CLUSTERS}


def fingerprint(console, hosts, name):
    """What any change to the cluster's record, or a restart on its host, would alter."""
    cluster = console.get(f"clusters/{name}/")
    units = hosts[name].run("systemctl show --value -p InvocationID etcd 'kube*'")
    return cluster["metadata"]["generation"], cluster["spec"], units


def has_flag(host):
    return "--v=3" in host.run("tr '\\0' ' ' < /proc/$(systemctl show --value -p MainPID kube-scheduler)/cmdline")


@pytest.fixture(scope="module")
def untouched(console, hosts):
    return {name: fingerprint(console, hosts, name) for name in CLUSTERS}


@pytest.fixture(scope="module")
def revision(console, untouched):
    console.patch(TEMPLATE, cluster={"rkeConfig": {"services": {"scheduler": {"extraArgs": {"v": "3"}}}}})
    return Update(console, "verbose", templateName="edge", soakSeconds=20)


def test_all_plans_are_shown_and_nothing_changes_before_the_approval(console, hosts, untouched, revision):
    planned = revision.plan["clusters"]
    assert [(cluster["name"], cluster["wave"]) for cluster in planned] == [("canary", 1), ("east", 2), ("west", 2)]
    assert [cluster["steps"] for cluster in planned] == [["Restart kube-scheduler on all-1"]] * 3
    assert {name: fingerprint(console, hosts, name) for name in CLUSTERS} == untouched


def test_with_the_first_made_to_fail_the_others_are_untouched(console, hosts, untouched, revision):
    hosts[FIRST].write(OBSTACLE, f"[Service]\nExecStartPre=/bin/sh -c '! grep -q -e --v=3 {SCHEDULER}'\n")
    revision.post("approve", digest=revision.plan["digest"])
    assert revision.until("Stopped")["message"].startswith("canary: ")
    eventually(lambda: conditions(console.get(f"clusters/{FIRST}/"))["Reconciled"]["status"] == "True", 120)
    console.until_nodes_ready(FIRST, "all-1")
    assert revision.states == ["Failed", "Pending", "Pending"]
    assert not any(map(has_flag, hosts.values()))
    assert [fingerprint(console, hosts, name) for name in OTHERS] == [untouched[name] for name in OTHERS]
    eventually(lambda: "FleetUpdate" in {alert["involvedObject"]["kind"] for alert in console.alerts()}, 60)


def test_the_second_wave_waits_for_the_check_the_soak_time_and_a_pause(console, hosts, untouched, revision):
    hosts[FIRST].run(f"rm {OBSTACLE}; systemctl daemon-reload")
    revision.post("resume")
    soaks_until = revision.until("Soaking")["plan"]["soaksUntil"]
    assert has_flag(hosts[FIRST])
    assert console.get(f"clusters/{FIRST}/checks/")["items"][0]["status"]["phase"] == "Passed"
    revision.post("pause")
    console.kill_worker()
    eventually(lambda: hosts[FIRST].run("date -u -d '10 seconds ago' +%FT%T") > soaks_until, 60)
    assert (revision.status["phase"], revision.states) == ("Paused", ["Done", "Pending", "Pending"])
    assert [fingerprint(console, hosts, name) for name in OTHERS] == [untouched[name] for name in OTHERS]


def test_resumed_it_survives_a_killed_worker_and_reaches_all(console, hosts, revision):
    revision.post("resume")
    eventually(lambda: "Updating" in revision.states, 60, lambda: revision.status)
    console.kill_worker()
    revision.until("Done")
    assert all(map(has_flag, hosts.values()))
    for name in CLUSTERS:
        assert console.get(f"clusters/{name}/differences/") == {"latestRevision": 2, "items": []}
        assert console.get(f"clusters/{name}/")["spec"]["template"]["revision"] == 2


def test_a_patch_run_goes_to_the_selected_clusters(console, hosts):
    for host in hosts.values():
        host.run(f"dpkg --install {publish(host, 'greeter', '1', {})}")
        publish(host, "greeter", "2", {})
    console.api.patch("clusters/west/", json={"metadata": {"labels": {"frozen": "yes"}}}).raise_for_status()
    update = Update(console, "patches", patch=True, clusterSelector="env=edge,!frozen")
    update.post("approve")
    update.until("Done", 600)
    versions = [host.run("dpkg-query --show --showformat='${Version}' greeter") for host in hosts.values()]
    assert versions == ["2", "2", "1"]


def test_an_upgrade_goes_to_the_selected_clusters(console):
    update = Update(console, "upgrade", kubernetesVersion=NEW, clusterSelector="env=edge,!frozen")
    update.post("approve")
    update.until("Done", 900)
    running = [console.kubectl(name).get("node", "all-1")["status"]["nodeInfo"]["kubeletVersion"] for name in CLUSTERS]
    assert [version.removeprefix("v") for version in running] == [NEW, NEW, OLD]
    [difference] = console.get(f"clusters/{FIRST}/differences/")["items"]
    assert difference == {"path": "cluster.kubernetesVersion", "template": OLD, "cluster": NEW}
