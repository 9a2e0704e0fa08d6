import json

import pytest

from tests.support.units import invocations
from tests.support.upgrade import CLUSTER
from tests.support.waiting import eventually
from tests.support.workloads import assert_pods_reach_each_other

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.ordered]
SNAPSHOT = f"{CLUSTER}snapshots/s/"


@pytest.fixture(scope="module")
def snapshot(console, kubectl):
    """The status of a snapshot, with changes to the cluster before and after it."""
    kubectl("create", "configmap", "before")
    for name, maker in (("moorage-access-revoked", "moorage"), ("moorage-access-theirs", "someone")):
        kubectl("create", "clusterrolebinding", name, "--clusterrole=view", "--user=kim", f"--field-manager={maker}")
    console.create(f"{CLUSTER}snapshots/", "s")
    status = console.until_phase(SNAPSHOT, "Ready")["status"]
    kubectl("create", "configmap", "after")
    kubectl("label", "node", "web-1", "since=later")
    return status


@pytest.fixture
def snapshot_file(console, snapshot):
    """The test may damage it."""
    file = console.home / "backups" / snapshot["file"]
    content = file.read_bytes()
    yield file
    file.write_bytes(content)


def truncate(file):
    file.write_bytes(file.read_bytes()[:-100])


def flip_last_bit(file):
    content = file.read_bytes()
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def remove(file):
    file.unlink()


def test_a_snapshot_counts_its_objects(snapshot):
    assert snapshot["counts"]["nodes"] == 3
    assert snapshot["objectCount"] > 100


def test_a_cluster_with_a_verified_snapshot_is_backed_up(console, snapshot):
    assert console.until_condition(CLUSTER, "BackedUp", "True")


@pytest.mark.parametrize(
    ("damage", "cause"), [(remove, "is missing"), (truncate, "bytes of"), (flip_last_bit, "was altered")]
)
def test_a_damaged_snapshot_is_refused_before_any_unit_is_stopped(console, snapshot_file, damage, cause):
    before = invocations(console)
    damage(snapshot_file)
    assert console.api.post(f"{SNAPSHOT}restore/").status_code == 202
    assert cause in console.until_condition(CLUSTER, "Restored", "False")["message"]
    assert invocations(console) == before
    assert console.until_condition(CLUSTER, "BackedUp", "False")["reason"] == "BackupFailed"


def test_a_restore_in_place_brings_back_the_objects_of_the_snapshot(console, kubectl, snapshot):
    console.api.post(f"{SNAPSHOT}retry/")
    assert console.api.post(f"{SNAPSHOT}restore/").status_code == 202
    console.until_condition(CLUSTER, "Restored", "True", 300)
    console.until_nodes_ready("c", "control-1", "web-1", "web-2")
    assert {"before", "after"} & set(kubectl("get", "configmaps").split()) == {"before"}


def test_the_restore_removed_revoked_access_but_no_foreign_binding(kubectl):
    assert "NotFound" in kubectl.refusal("get", "clusterrolebinding", "moorage-access-revoked")
    assert kubectl.get("clusterrolebinding", "moorage-access-theirs")["subjects"][0]["name"] == "kim"


def test_the_console_forgets_a_node_label_from_after_the_snapshot(console):
    eventually(lambda: "since" not in json.dumps(console.nodes("c")["web-1"]).replace("sinceTime", ""))


def test_the_restore_restarted_cluster_dns(console):
    assert "Restarted kube-system/coredns" in console.log_text("c")


def test_new_pods_serve_after_the_restore(kubectl):
    kubectl("delete", "pods", "--selector=app=web")
    assert_pods_reach_each_other(kubectl, ("web-1", "web-2"))
