"""The console's scheduled backup of itself."""

import tarfile
from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from console.core.models import ConsoleBackup
from console.embedded.backup import scheduled
from tests.support import s3
from tests.support.console import Console
from tests.support.imported_cluster import open_item_titles
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True)
DAY = timedelta(hours=24)


@pytest.fixture
def configure(settings, tmp_path):
    def change(**changes):
        settings.MOORAGE = replace(settings.MOORAGE, **changes)

    change(home=tmp_path, backup_interval=DAY, backups_kept=2)
    return change


def files(home):
    return sorted((home / scheduled.FOLDER).iterdir())


@pytest.mark.slow
def test_the_newest_are_kept_and_hold_no_key_and_no_session(world, configure, tmp_path):
    backups = [scheduled.take() for _ in range(3)]
    assert [backup.state for backup in backups] == ["Ready"] * 3 and backups[0].row_count > 10
    assert [file.name for file in files(tmp_path)] == [backup.name for backup in backups[1:]]
    assert [item["status"]["file"] for item in world.root.get("consolebackups/")["items"]] == [
        backups[2].name,
        backups[1].name,
    ]
    assert world.admin.api("GET", "consolebackups/").status_code == 403
    with tarfile.open(files(tmp_path)[0]) as archive:
        assert "encryption-keys" not in archive.getnames()
        assert archive.extractfile("database/django_session").read() == b""


@pytest.mark.slow
def test_a_file_that_does_not_read_back_is_raised_and_pushes_out_no_good_one(world, configure, tmp_path, monkeypatch):
    configure(backups_kept=1)
    good, store = scheduled.take(), scheduled._store

    def store_damaged(backup, path):
        store(backup, path)
        file = tmp_path / scheduled.FOLDER / backup.name
        file.write_bytes(file.read_bytes()[:-20])

    monkeypatch.setattr(scheduled, "_store", store_damaged)
    assert "is damaged" in scheduled.take().failure
    assert open_item_titles() == ["The console has a failed backup"]
    assert good.name in [file.name for file in files(tmp_path)]


@pytest.mark.parametrize(
    ("age", "interval", "titles"),
    [(DAY / 2, DAY, []), (DAY * 2, DAY, ["The console has a late backup"]), (DAY * 2, timedelta(), [])],
)
def test_a_late_backup_is_raised_unless_they_are_off(world, configure, age, interval, titles):
    configure(backup_interval=interval)
    ConsoleBackup.objects.create(name="b", created_at=timezone.now() - age, verified_at=timezone.now() - age)
    assert open_item_titles() == titles


@pytest.mark.lab
def test_it_goes_to_s3_with_the_snapshots_on_disk(world, configure, tmp_path):
    (tmp_path / "backups").mkdir()
    (tmp_path / "backups" / "older.snapshot").write_text("x")
    with s3.bucket("vault", "moorage") as (bucket, keys):
        configure(backups=bucket)
        backup = scheduled.take()
        assert (backup.state, keys()) == ("Ready", [f"moorage/console-backups/{backup.name}"])
    assert "Cannot use s3://vault/moorage" in scheduled.take().failure


@pytest.mark.lab
@pytest.mark.long
def test_a_running_console_takes_one_by_itself_which_restores_with_its_key():
    with Console(MOORAGE_BACKUP_HOURS="0.003") as first, Console() as second:
        first.start().create("tenants/", "kept")
        eventually(lambda: [item for item in first.get("consolebackups/")["items"] if item["status"]["verifiedAt"]], 90)
        first.stop()
        file = files(first.home)[0]
        assert "key" in second.run("restore", file).stderr
        second.environment["MOORAGE_ENCRYPTION_KEYS"] = (first.home / "keys" / "encryption-keys").read_text()
        restored = second.run("restore", file)
        assert restored.returncode == 0, restored.stderr
        assert second.start().get("tenants/kept/")
