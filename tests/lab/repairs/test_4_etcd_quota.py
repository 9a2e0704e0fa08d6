import json
import uuid

import pytest

from tests.support.upgrade import CLUSTER, roll_out
from tests.support.waiting import eventually

from .conftest import QUOTA_BYTES

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
ETCD = "etcdclusters/c/"
NO_ROOM = "so its alarm stays"


def write(kubectl, name):
    """Returns whether the cluster took a ConfigMap of about a megabyte."""
    obj = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"filler": "yes"}}}
    text = json.dumps(obj | {"data": {"x": "x" * 1_000_000}})
    return kubectl.attempt("create", "--validate=false", "-f", "-", stdin=text).returncode == 0


def fill_with_objects(console, kubectl):
    """While history takes part of the quota, Moorage frees it, and there is room again."""

    def stays_full():
        refusals = console.log_text("c").count(NO_ROOM)
        assert not all(write(kubectl, uuid.uuid4().hex) for _ in range(60))

        def outcome():
            console.api.post(f"{ETCD}retry/")
            return "stays" if console.log_text("c").count(NO_ROOM) > refusals else write(kubectl, uuid.uuid4().hex)

        return eventually(outcome, 120, lambda: state(console)) == "stays"

    eventually(stays_full, 300, lambda: state(console))


def state(console):
    return console.get(ETCD)["status"], console.log_text("c")[-999:]


def until_writable(console, kubectl):
    eventually(lambda: write(kubectl, uuid.uuid4().hex), 120, lambda: state(console))
    console.until_phase(CLUSTER, "Ready")


def test_an_etcd_that_its_objects_fill_stays_raised(console, kubectl):
    fill_with_objects(console, kubectl)
    assert console.get("events/?search=takes writes again")["count"]
    assert "NOSPACE" in console.until_condition(CLUSTER, "EtcdWritable", "False")["message"]
    assert "quota-backend-bytes" in console.until_condition(ETCD, "HasSpace", "False")["message"]


def test_it_takes_writes_again_once_objects_are_deleted(console, kubectl):
    # etcd 3.4 refuses even a deletion while its file is over the quota, until Moorage has shrunk it.
    def delete():
        return kubectl.attempt("delete", "configmaps", "--selector=filler=yes")

    eventually(lambda: delete().returncode == 0, 120, lambda: (delete().stderr[-999:], state(console)))
    until_writable(console, kubectl)


def test_it_takes_writes_again_once_its_quota_is_raised(console, kubectl):
    fill_with_objects(console, kubectl)
    larger = {"etcd": {"extraArgs": {"quota-backend-bytes": str(8 * QUOTA_BYTES)}}}
    roll_out(console, rkeConfig={"services": larger})
    until_writable(console, kubectl)
    console.until_condition(ETCD, "HasSpace", "True")
    kubectl("delete", "configmaps", "--selector=filler=yes")
