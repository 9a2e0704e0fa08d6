"""Snapshots' files, their schedule, and what a restore refuses at once."""

import io
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from clusters.values.rke import BackupConfig
from console.core import storage
from console.core.outcomes import Failed
from console.core.reconcile import loop
from console.core.resource import status, writes
from console.core.values.conditions import RECONCILED, Condition
from console.environment import Bucket, Environment, StartupError
from nodes.engine.snapshots import files, schedule
from nodes.models import Node, Snapshot
from tests.support.built import built
from tests.support.world import conditions, errors

START = datetime(2030, 1, 1, tzinfo=UTC)


def saved_snapshot(cluster, name, content):
    snapshot, file = writes.save(None, Snapshot(cluster=cluster, name=name)), io.BytesIO()
    encryptor = files.Encryptor(snapshot, file)
    encryptor.write(content)
    encryptor.finish()
    status.write(
        snapshot,
        Condition("Saved", True),
        location=storage.current_location(),
        size=file.tell(),
        kubernetes_version="1.34.3",
    )
    files.store(snapshot, file)
    return snapshot


@pytest.fixture
def cluster(world, settings, tmp_path):
    cluster = built(world)
    settings.MOORAGE = replace(settings.MOORAGE, home=tmp_path)
    return cluster


@pytest.mark.slow
def test_a_truncated_altered_or_foreign_file_is_refused(cluster, tmp_path):
    first, second = saved_snapshot(cluster, "first", b"plain words" * 9999), saved_snapshot(cluster, "second", b"other")
    path, other = (tmp_path / "backups" / each.file_name for each in (first, second))
    sound = path.read_bytes()
    files.read_back(first, tmp_path / "db")
    assert (tmp_path / "db").read_bytes() == b"plain words" * 9999 and b"plain" not in sound
    flipped = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in (0, 30, len(sound) - 1)]
    for content in (b"", sound[:40], sound[:-1], sound + b"\n", other.read_bytes(), *flipped):
        path.write_bytes(content)
        with pytest.raises(Failed, match=r"bytes of|was altered"):
            files.read_back(first, tmp_path / "db")
    path.unlink()
    with pytest.raises(Failed, match="is missing"):
        files.read_back(first, tmp_path / "db")


@pytest.mark.slow
def test_amazon_s3_keeps_its_checksums(settings):
    settings.MOORAGE = replace(settings.MOORAGE, backups=Bucket("kept", "", "", "us-east-1", "id", "key"))
    config = storage._bucket("s3://kept").client_config
    assert {config.request_checksum_calculation, config.response_checksum_validation} == {"when_supported"}


@pytest.mark.parametrize(
    ("text", "words"),
    [("s3://b1/x", "MOORAGE_S3_ACCESS_KEY"), ("/srv", "s3://bucket"), ("s3://b1/../x", "s3://bucket")],
)
def test_the_console_does_not_start_with_unusable_storage(monkeypatch, text, words):
    monkeypatch.setenv("MOORAGE_BACKUPS", text)
    with pytest.raises(StartupError, match=words):
        Environment.read()


def snapshots(*states):
    """Newest first, an hour apart. P is verified, U saved only, F failed, R retrying, and m verified and manual."""
    found = []
    for age, state in enumerate(states):
        moment = START - timedelta(hours=age)
        snapshot = Snapshot(
            name=f"{state}{age}", scheduled=state != "m", created_at=moment, taken_at=moment, halted=state == "F"
        )
        status.assign(snapshot, Condition("Verified", state in "Pm"), Condition(RECONCILED, state in "Pm", "", "Why."))
        status.assign(snapshot, Condition("Saved", state in "PUm"))
        found.append(snapshot)
    return found


@pytest.mark.parametrize(
    ("states", "minutes", "is_due", "reason"),
    [
        ("", 5, False, "Pending"),
        ("", 11, True, "Pending"),
        ("", 21, True, "Overdue"),
        ("P", 59, False, "BackedUp"),
        ("P", 61, True, "BackedUp"),
        ("P", 71, True, "Overdue"),
        ("FP", 5, False, "BackupFailed"),
        ("FP", 11, True, "BackupFailed"),
        ("RP", 200, False, "BackupFailed"),
        ("UP", 59, False, "BackupFailed"),
        ("UP", 61, True, "BackupFailed"),
        ("mF", 1, True, "BackedUp"),
    ],
)
def test_when_a_snapshot_is_due_and_what_the_condition_says(states, minutes, is_due, reason):
    facts = snapshots(*states), BackupConfig.restore({"intervalHours": 1}), START, START + timedelta(minutes=minutes)
    assert (schedule.is_due(*facts), schedule.condition(*facts).reason) == (is_due, reason)


def test_a_cluster_whose_snapshot_is_on_no_etcd_host_is_not_backed_up():
    found = snapshots("P")
    status.assign(found[0], Condition("OnHosts", False, "NotCopied", "No etcd host has a copy."))
    assert schedule.condition(found, BackupConfig(), START, START).reason == "NotOnHosts"


def test_retention_counts_only_verified_scheduled_snapshots():
    expired = schedule.expired(snapshots(*"FFPmPPmUUU"), BackupConfig.restore({"retention": 2}))
    assert sorted(each.name for each in expired) == ["F1", "P5", "U9"]


def test_a_restore_that_cannot_work_is_refused_at_once(world, cluster):
    route, snapshot = "clusters/c/snapshots/s/", saved_snapshot(cluster, "s", b"data")
    status.write(Node.objects.get(name="control-1"), power="off")
    assert "No power: control-1" in world.root.api("POST", f"{route}restore/").text
    assert "lostNodes" in errors(world.root.api("POST", f"{route}restore/", {"lostNodes": ["web-1"]}))
    status.write(snapshot, kubernetes_version="1.32.3")
    assert "not certain to read" in world.root.api("POST", f"{route}restore/", {"lostNodes": ["control-1"]}).text
    status.write(snapshot, kubernetes_version="1.33.4")
    assert (
        world.root.api("POST", f"{route}restore/", {"lostNodes": ["control-1"]}).json()["status"]["phase"]
        == "Restoring"
    )
    assert (world.root.api("POST", f"{route}restore/").status_code, world.root.api("DELETE", route).status_code) == (
        409,
        409,
    )


def test_no_lost_node_is_deleted_for_a_snapshot_that_cannot_be_read(world, cluster, tmp_path):
    (tmp_path / "backups" / saved_snapshot(cluster, "s", b"data").file_name).unlink()
    world.root.api("POST", "clusters/c/snapshots/s/restore/", {"lostNodes": ["control-1"]})
    loop.reconcile(type(cluster), cluster.pk)
    assert "no service was stopped" in conditions(world.root.get("clusters/c/"))["Restored"]["message"]
    assert Node.objects.get(name="control-1", deleted_at=None).serves


def test_a_restore_that_has_stopped_the_cluster_goes_on_when_the_next_is_refused(world, cluster, tmp_path):
    first = {
        "id": "a",
        "snapshot": str(saved_snapshot(cluster, "first", b"data").uid),
        "snapshotName": "first",
        "stage": "Starting",
    }
    status.write(cluster, Condition(RECONCILED, False), restore=first)
    (tmp_path / "backups" / saved_snapshot(cluster, "s", b"data").file_name).unlink()
    assert world.root.api("POST", "clusters/c/snapshots/s/restore/", {"lostNodes": ["control-1"]}).status_code == 202
    assert world.root.api("DELETE", "clusters/c/snapshots/first/").status_code == 409
    loop.reconcile(type(cluster), cluster.pk)
    cluster.refresh_from_db()
    assert first.items() <= cluster.restore.items()
