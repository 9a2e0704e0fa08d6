"""Upgrades that are rehearsed on a snapshot, and that go no further."""

import pytest

from tests.support.console import ALL_ROLES, Console
from tests.support.etcd import ETCDCTL
from tests.support.units import invocations
from tests.support.upgrade import CLUSTER, NEW, OLD, rollout_condition, until_rollout
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
#: 1.33 knows this gate, and 1.34 does not.
REMOVED_GATE = "ElasticIndexedJob=true"
OLD_API = "admissionregistration.k8s.io/v1beta1"


def api_flags(**flags):
    return {"services": {"kubeAPI": {"extraArgs": {name.replace("_", "-"): value for name, value in flags.items()}}}}


def definition():
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {
        "group": "example.org",
        "scope": "Cluster",
        "names": {"plural": "nodes", "kind": "Thing"},
        "versions": [version],
    }
    kind = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return {**kind, "metadata": {"name": "nodes.example.org"}, "spec": spec}


@pytest.fixture(scope="module")
def console():
    with Console() as shared:
        config = api_flags(feature_gates=REMOVED_GATE, runtime_config=f"{OLD_API}=true")
        shared.start().build_cluster("c", {"all": ALL_ROLES}, kubernetesVersion=OLD, rkeConfig=config)
        yield shared
        assert "Traceback" not in shared.output


@pytest.fixture(scope="module")
def untouched(console):
    """What the host runs and has, before any upgrade is asked for."""
    kubectl = console.kubectl("c")
    kubectl("create", "secret", "generic", "encrypted", "--from-literal=a=b")
    kubectl("create", "cronjob", "nightly", "--image=none", "--schedule=0 0 31 2 *")
    kubectl.create(definition())
    kubectl("wait", "--for=condition=Established", "crd/nodes.example.org")
    kubectl.create({"apiVersion": "example.org/v1", "kind": "Thing", "metadata": {"name": "one"}})
    return state_of_host(console)


def state_of_host(console):
    script = "ls -d /opt/moorage/kube*; cat /etc/systemd/system/*.service /etc/moorage/*.json"
    return invocations(console), console.host("c", "all-1").run(script)


def rehearsed(console, change):
    """Returns the rehearsal that follows a change."""

    def current():
        return (console.get(CLUSTER)["status"]["rollout"] or {"plan": {}})["plan"].get("rehearsal")

    before = current()
    change()
    return eventually(
        lambda: current() != before and current(), 240, lambda: (rollout_condition(console), console.output)
    )


def problems(rehearsal):
    return {(problem["reason"], problem["subject"]): problem["message"] for problem in rehearsal["problems"]}


def test_a_removed_flag_stops_an_approved_upgrade_before_any_host_is_touched(console, untouched):
    rehearsal = rehearsed(console, lambda: console.patch(CLUSTER, kubernetesVersion=NEW, approvedPlan="any"))
    assert "unrecognized feature gate: ElasticIndexedJob" in problems(rehearsal)["FlagRefused", "kube-apiserver"]
    until_rollout(console, "AwaitingApproval")
    assert "The rehearsal found a problem" in rollout_condition(console)["message"]
    assert state_of_host(console) == untouched


def test_without_it_every_stored_object_is_read_back(console):
    config = api_flags(feature_gates=None, runtime_config=None)
    rehearsal = rehearsed(console, lambda: console.patch(CLUSTER, rkeConfig=config, approvedPlan=""))
    assert (rehearsal["problems"], rehearsal["notes"]) == ([], [])
    counts = console.get(f"{CLUSTER}snapshots/{rehearsal['snapshot']}/")["status"]["counts"]
    assert counts["nodes.example.org"] == 1
    stored = sum(count for name, count in counts.items() if name not in ("masterleases", "ranges"))
    assert stored <= rehearsal["objectCount"] < stored + 20  # the copy adds its own lease and new roles


def test_apis_that_are_gone_and_objects_that_cannot_be_decoded_are_named(console, untouched):
    kubectl = console.kubectl("c")
    kubectl("get", "--raw", f"/apis/{OLD_API}/validatingadmissionpolicies")
    console.host("c", "all-1").run(f"{ETCDCTL} put /registry/podtemplates/default/broken nonsense")
    assert rehearsed(console, lambda: console.create(f"{CLUSTER}snapshots/", "later"))["snapshot"] == "later"
    rehearsal = rehearsed(console, lambda: console.patch(CLUSTER, rkeConfig=api_flags(runtime_config="batch/v1=false")))
    assert problems(rehearsal).keys() == {
        ("RemovedAPI", "cronjobs"),
        ("RemovedAPI", f"validatingadmissionpolicies in {OLD_API}"),
        ("Undecodable", "podtemplates"),
    }
    assert state_of_host(console) == untouched


def test_a_value_that_parses_and_keeps_the_server_from_starting_is_named(console):
    config = api_flags(runtime_config=None, service_node_port_range="1-65535", enable_admission_plugins="Gone")
    rehearsal = rehearsed(console, lambda: console.patch(CLUSTER, rkeConfig=config))
    assert "Gone" in problems(rehearsal)["DoesNotStart", "kube-apiserver"]
    assert not list((console.home / "scratch").glob("rehearsal-*"))
