import itertools
import json

import pytest

from tests.support.upgrade import CLUSTER
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
ETCD = "etcdclusters/c/"


def write(kubectl, name):
    """Returns whether the cluster took a ConfigMap of about a megabyte."""
    obj = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"filler": "yes"}}}
    text = json.dumps(obj | {"data": {"x": "x" * 1_000_000}})
    return kubectl.attempt("create", "--validate=false", "-f", "-", stdin=text).returncode == 0


def fill(kubectl, prefix):
    assert not all(write(kubectl, f"{prefix}-{number}") for number in range(60))


def test_an_etcd_that_its_objects_fill_stays_raised(console, kubectl):
    rounds = itertools.count()

    def is_nearly_full():
        """If history took much of the quota, Moorage frees it, and there is room again."""
        fill(kubectl, f"live{next(rounds)}")
        return any(entry["reason"] == "NearlyFull" for entry in console.get(ETCD)["status"]["conditions"])

    eventually(is_nearly_full, 240)
    assert "NOSPACE" in console.until_condition(CLUSTER, "EtcdWritable", "False")["message"]


def test_it_takes_writes_again_once_objects_are_deleted(console, kubectl):
    # etcd 3.4 refuses even a deletion while its file is over the quota, until Moorage has shrunk it.
    def delete():
        return kubectl.attempt("delete", "configmaps", "--selector=filler=yes")

    eventually(lambda: delete().returncode == 0, 240, lambda: (delete().stderr[-999:], console.get(ETCD)["status"]))
    eventually(
        lambda: write(kubectl, "after"), 120, lambda: (console.get(ETCD)["status"], console.log_text("c")[-999:])
    )
    console.until_condition(ETCD, "HasSpace", "True")
    console.until_phase(CLUSTER, "Ready")
    assert console.get("events/?search=takes writes again")["count"]
