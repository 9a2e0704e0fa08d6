"""Snapshots in an S3 store. Each test runs against the stand-in and against SeaweedFS, so that the two agree."""

import os
import subprocess
import uuid
from dataclasses import replace

import pytest

from console.core.outcomes import Failed, Retry
from console.core.resource import status
from console.embedded.backup import scheduled
from nodes.engine.snapshots import files
from nodes.models import Node, Snapshot
from tests.support.built import built
from tests.support.kubectl import program
from tests.support.s3 import StrictStore
from tests.support.seaweedfs import SeaweedFS
from tests.support.world import conditions, reconcile_due

from .test_snapshots import saved_snapshot

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module", params=["stand-in", pytest.param("SeaweedFS", marks=pytest.mark.long)])
def store(request, tmp_path_factory):
    with SeaweedFS(tmp_path_factory.mktemp("weed")) if request.param == "SeaweedFS" else StrictStore() as running:
        yield running


@pytest.fixture
def cluster(world):
    return built(world)


@pytest.fixture
def bucket(cluster, store, settings, tmp_path):
    created = store.bucket(f"b{uuid.uuid4().hex}", "moorage/a")
    settings.MOORAGE = replace(settings.MOORAGE, home=tmp_path, backups=created)
    return created


@pytest.mark.django_db(transaction=True)
def test_a_snapshot_is_verified_by_a_scratch_etcd_and_deleted(world, cluster, store, bucket, api_server, tmp_path):
    etcdctl = [program("etcdctl"), f"--endpoints=127.0.0.1:{api_server.etcd_port}"]
    subprocess.run([*etcdctl, "snapshot", "save", tmp_path / "db"], check=True, capture_output=True)
    status.write(Node.objects.get(name="control-1"), power="off")
    snapshot = saved_snapshot(cluster, "real", (tmp_path / "db").read_bytes())
    saved_snapshot(cluster, "rubbish", b"x" * 8192)
    reconcile_due(Snapshot)
    real, rubbish = (world.root.get(f"clusters/c/snapshots/{name}/") for name in ("real", "rubbish"))
    assert (real["status"]["phase"], real["status"]["location"]) == ("Ready", f"s3://{bucket.name}/moorage/a")
    assert conditions(real)["OnHosts"]["message"] == "No etcd host has a copy. Not on control-1: It has no power."
    assert real["status"]["counts"]["namespaces"] >= 4
    assert (rubbish["status"]["phase"], conditions(rubbish)["Verified"]["reason"]) == ("Failed", "NotRestorable")
    assert f"moorage/a/{snapshot.file_name}" in store.keys(bucket.name)
    world.root.api("DELETE", "clusters/c/snapshots/real/")
    reconcile_due(Snapshot)
    assert len(store.keys(bucket.name)) == 1
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("size", [1000, 17 << 20], ids=["one request", "in parts"])
def test_a_file_reads_back_and_can_be_deleted_twice(cluster, store, bucket, tmp_path, size):
    content = os.urandom(size)
    snapshot = saved_snapshot(cluster, "first", content)
    files.read_back(snapshot, tmp_path / "db")
    assert (tmp_path / "db").read_bytes() == content
    files.delete(snapshot)
    files.delete(snapshot)
    assert store.keys(bucket.name) == []
    with pytest.raises(Failed, match="is missing"):
        files.read_back(snapshot, tmp_path / "db")


def test_a_file_that_was_cut_short_in_the_store_is_refused(cluster, store, bucket, tmp_path):
    snapshot = saved_snapshot(cluster, "first", os.urandom(1000))
    where = {"Bucket": bucket.name, "Key": f"moorage/a/{snapshot.file_name}"}
    store.client().put_object(**where, Body=store.client().get_object(**where)["Body"].read()[:500])
    with pytest.raises(Failed, match="has 500 bytes of"):
        files.read_back(snapshot, tmp_path / "db")


@pytest.mark.parametrize(
    ("change", "words"),
    [({"access_key": "other"}, "MOORAGE_S3_ACCESS_KEY"), ({"secret_key": "other"}, "MOORAGE_S3_SECRET_KEY")],
    ids=["access key", "secret key"],
)
def test_a_wrong_key_is_named_and_tried_again(cluster, bucket, settings, tmp_path, change, words):
    snapshot = saved_snapshot(cluster, "first", b"content")
    settings.MOORAGE = replace(settings.MOORAGE, backups=replace(bucket, **change))
    for action in (
        lambda: files.read_back(snapshot, tmp_path / "db"),
        lambda: files.delete(snapshot),
        lambda: saved_snapshot(cluster, "small", b"content"),
        lambda: saved_snapshot(cluster, "large", os.urandom(9 << 20)),
    ):
        with pytest.raises(Retry, match=words):
            action()


def test_a_missing_bucket_is_named_and_tried_again(cluster, store, bucket, tmp_path):
    snapshot = saved_snapshot(cluster, "first", b"content")
    files.delete(snapshot)
    store.client().delete_bucket(Bucket=bucket.name)
    for action in (lambda: files.read_back(snapshot, tmp_path / "db"), lambda: saved_snapshot(cluster, "new", b"x")):
        with pytest.raises(Retry, match="Check that the bucket exists"):
            action()
    files.delete(snapshot)


@pytest.mark.django_db(transaction=True)
def test_the_consoles_own_backup_is_stored_verified_and_replaced(store, bucket, settings):
    settings.MOORAGE = replace(settings.MOORAGE, backups_kept=1)
    first, second = scheduled.take(), scheduled.take()
    assert (first.state, second.state) == ("Ready", "Ready")
    assert store.keys(bucket.name) == [f"moorage/a/console-backups/{second.name}"]
