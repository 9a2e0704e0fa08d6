"""The scripts that change data on a host, run by a real shell in a folder of the test's own."""

import subprocess
from types import SimpleNamespace

import pytest

from console.core.reconcile import loop
from console.core.resource import status
from nodes.engine.snapshots import copies
from nodes.engine.snapshots.staging import Staging
from nodes.ssh.shell import Shell
from tests.support.built import built
from tests.support.kubectl import program
from tests.support.world import conditions

from .test_snapshots import saved_snapshot

PEER = "https://127.0.0.1:2380"
MEMBER = ["--name=a", f"--initial-cluster=a={PEER}", f"--initial-advertise-peer-urls={PEER}"]


def sh(script, stdin=b"", *arguments):
    return subprocess.run(["sh", "-ec", script, "sh", *arguments], input=stdin, capture_output=True)


@pytest.fixture(scope="module")
def database(api_server, tmp_path_factory):
    path = tmp_path_factory.mktemp("snapshot") / "db"
    etcdctl = [program("etcdctl"), f"--endpoints=127.0.0.1:{api_server.etcd_port}"]
    subprocess.run([*etcdctl, "snapshot", "save", path], check=True, capture_output=True)
    return path.read_bytes()


@pytest.fixture
def data(tmp_path):
    (tmp_path / "etcd/member").mkdir(parents=True)
    (tmp_path / "etcd/member/old").touch()
    return tmp_path / "etcd"


@pytest.mark.lab
def test_a_restore_that_fails_to_unpack_leaves_an_earlier_ones_data_staged(data, database):
    first, second = Staging("1" * 32, str(data)), Staging("2" * 32, str(data))
    assert sh(first.unpack(str(program("etcdctl")), MEMBER), database).returncode == 0
    assert sh(second.unpack(str(program("etcdctl")), MEMBER), database[:-4096]).returncode != 0
    assert sh(first.locate).stdout and not sh(second.locate).stdout
    assert sh(second.swap).returncode != 0 and (data / "member/old").exists()
    for _ in range(2):
        assert sh(first.swap).returncode == 0 and sh(first.locate).stdout
        assert sorted(each.name for each in data.iterdir()) == ["before-restore-11111111", "member"]
        assert (data / "member/snap/db").exists() and (data / "before-restore-11111111/old").exists()


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_restore_whose_staged_data_is_gone_fails_and_stops_nothing(world, monkeypatch):
    cluster, scripts = built(world), []

    async def run(shell, script, *_, **__):
        scripts.append(script)
        return ""

    monkeypatch.setattr(Shell, "run", run)
    record = {"id": "a" * 32, "snapshot": str(saved_snapshot(cluster, "s", b"data").uid), "snapshotName": "s"}
    status.write(cluster, restore=record | {"stage": "Prepared", "seed": str(cluster.nodes.get(etcd=True).uid)})
    loop.reconcile(type(cluster), cluster.pk)
    assert conditions(world.root.get("clusters/c/"))["Restored"]["reason"] == "StagedDataMissing"
    assert scripts == [Staging("a" * 32).locate]
    assert world.root.api("POST", "clusters/c/snapshots/s/restore/").status_code == 202


def test_a_host_keeps_the_newest_copies_and_files_that_are_not_ours(tmp_path):
    receive = copies.RECEIVE.replace(copies.FOLDER, str(tmp_path))
    (tmp_path / "0-mine.db").touch()
    names = [f"2030010{day}-000000-s-0123abcd.db" for day in range(1, 7)]
    for name in names[:5]:
        assert sh(f"file={name} size=4\n{receive}", b"data").returncode == 0
    assert b"cut short" in sh(f"file={names[5]} size=4\n{receive}", b"da").stderr
    assert b"too little room" in sh(f"file={names[5]} size={1 << 55}\n{receive}").stderr
    assert sorted(each.name for each in tmp_path.iterdir()) == ["0-mine.db", *names[2:5]]
    assert (tmp_path / names[4]).stat().st_mode & 0o077 == 0


@pytest.mark.lab
@pytest.mark.parametrize(
    ("arguments", "state", "words"),
    [
        ([], "inactive", "Name one of these snapshots: cut.db sound.db."),
        (["sond.db"], "inactive", "There is no sond.db."),
        (["sound.db", "a", "z"], "inactive", "z is not a member. These are: a b."),
        (["sound.db", "b"], "inactive", "This host, a, must be among"),
        (["sound.db"], "active", "etcd is running."),
        (["cut.db"], "inactive", "cut.db cannot be restored."),
    ],
)
def test_a_wrong_restore_by_hand_changes_nothing(tmp_path, data, database, arguments, state, words):
    (tmp_path / "sound.db").write_bytes(database)
    (tmp_path / "cut.db").write_bytes(database[:-4096])
    members = [SimpleNamespace(name=name, internal_address=f"127.0.0.{n}") for n, name in enumerate("ab", 1)]
    script = copies.script_for(members[0], members, str(program("etcdctl")), str(tmp_path), str(data))
    result = sh(f"systemctl() {{ echo {state}; }}\n{script}", b"", *arguments)
    assert result.returncode and words in result.stderr.decode()
    assert [each.name for each in data.rglob("*")] == ["member", "old"]
