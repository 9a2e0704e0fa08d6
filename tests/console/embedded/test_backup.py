"""Backing up and restoring the console, its keys, and the databases that it refuses. The tests follow each other."""

import gzip
import json
import shutil
import stat

import pytest

from tests.support.console import Console

pytestmark = pytest.mark.lab
FILES = {"backups/c/first": b"a snapshot", "registry/docker/blob": b"a layer"}


@pytest.fixture(scope="module")
def first(api_server):
    with Console() as console:
        console.environment["MOORAGE_LOG_FORMAT"] = " JSON"
        console.environment["MOORAGE_VERBOSE"] = "1"
        console.start().create("clusters/", "far", importedConfig={"kubeconfig": api_server.kubeconfig()})
        console.until_phase("clusters/far/", "Ready")
        for name, content in FILES.items():
            (console.home / name).parent.mkdir(parents=True, exist_ok=True)
            (console.home / name).write_bytes(content)
        yield console


def succeed(console, *arguments):
    result = console.run(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(console, *arguments):
    result = console.run(*arguments)
    assert result.returncode == 1 and "Traceback" not in result.stderr, result.stderr
    return result.stderr


def test_logs_can_be_json(first):
    lines = [json.loads(line) for line in first.output.splitlines() if line.startswith("{")]
    assert {"level": "INFO", "process": "watch", "logger": "moorage.events"}.items() <= lines[-1].items()
    assert lines[-1]["message"].startswith("Cluster far: Went") and lines[-1]["time"].endswith("+00:00")


def test_a_backup_restored_into_an_empty_home_keeps_working(first, console):
    file = first.folder / "all of it.tar.gz"
    assert "with its keys" in succeed(first, "backup", file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and not list(first.folder.glob(".*"))
    assert "There is a console in" in refusal(first, "restore", file)
    assert "Stop the console first" in refusal(first, "rotatekeys")
    before = first.get("clusters/far/")
    first.stop()

    assert "Restored the console as of" in succeed(console, "restore", file)
    assert {name: (console.home / name).read_bytes() for name in FILES} == FILES
    console.start().api.headers = first.api.headers
    assert console.password is None and console.get("clusters/far/") == before
    assert console.kubectl("far").can_list_nodes()
    actions = [each["spec"]["action"] for each in console.get("audit/")["items"]]
    assert "Created" in actions[actions.index("ConsoleRestored") :]  # newest first


@pytest.mark.long
def test_a_damaged_or_newer_backup_changes_nothing(first, console):
    whole, file = (first.folder / "all of it.tar.gz").read_bytes(), console.folder / "file"
    newer = gzip.compress(gzip.decompress(whole).replace(b'"0001_initial"', b'"9999_unknown"', 1))
    cases = {whole[:-9]: "is damaged", b"": "is damaged", whole[:-6] + b"spoilt": "CRC", newer: "from a newer release"}
    for content, words in cases.items():
        file.write_bytes(content)
        assert words in refusal(console, "restore", file)
    assert "No such file" in refusal(console, "restore", "absent")
    assert "has never been started" in refusal(console, "backup", file)


@pytest.mark.long
def test_keys_are_rotated_and_a_missing_one_is_refused(first, console):
    keys, keyless = first.home / "keys/encryption-keys", first.folder / "keyless"
    old = keys.read_text()
    assert "secrets with the new key" in succeed(first, "rotatekeys")
    new = keys.read_text()
    assert old.strip() not in new and keys.with_name("retired-encryption-keys").read_text() == old
    succeed(first, "backup", "--without-keys", keyless)
    assert new.strip().encode() not in gzip.decompress(keyless.read_bytes())

    keys.write_text(old)
    assert "a key that Moorage has not been given" in refusal(first, "up")
    keys.write_text(new)
    assert "This backup was encrypted with a key" in refusal(console, "restore", keyless)
    shutil.copy(keys, console.home / "keys")
    succeed(console, "restore", keyless)
    assert len({(each.home / "keys/secret-key").read_text() for each in (first, console)}) == 1
    assert console.start().kubectl("far").can_list_nodes()


@pytest.mark.long
def test_a_database_from_a_newer_release_is_refused(first):
    with first.start().database() as database:
        database.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('core', '9999_later', now())")
    assert "newer release than Moorage" in refusal(first, "worker")
    first.stop()
    for command in ("up", "migrate"):
        assert "it has had the migration core.9999_later" in refusal(first, command)
