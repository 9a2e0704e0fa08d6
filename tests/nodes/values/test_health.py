"""The rules that turn a host's facts into drift and findings."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from nodes.values.health import diagnosis, drift, history
from nodes.values.health.facts import Disk, Facts, File, Unit, parse
from nodes.values.health.manifest import Manifest, UnitManifest
from nodes.values.health.system import System

NOW = datetime.now(UTC)
SETTINGS, GIB = "/etc/moorage/settings", 1 << 30
CRASHING = {"state": "activating", "sub_state": "auto-restart"}


def drift_of(unit, file, **facts):
    manifest = Manifest(units={unit.name: UnitManifest(files={SETTINGS: "ours"})})
    found = drift.find(manifest, Facts(units={unit.name: unit}, files={SETTINGS: file} if file else {}, **facts))
    return [(each.problem, each.restart, each.needs_approval) for each in found]


def reasons(**facts):
    return [finding.reason for finding in diagnosis.diagnose(Facts(**facts))]


def only_finding(unit, **facts):
    [finding] = diagnosis.diagnose(Facts(units={unit.name: unit}, **facts))
    return finding


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        (Unit("kubelet", started_at=5), ((), False)),
        (Unit("kubelet", started_at=15), (("kubelet",), True)),
        (Unit("kubelet", started_at=15, **CRASHING), (("kubelet",), False)),
        (Unit("kubelet", started_at=15, restarts=9, age=1), (("kubelet",), False)),
        (Unit("kube-proxy", started_at=15), (("kube-proxy",), False)),
    ],
)
def test_only_a_unit_that_works_with_a_changed_file_waits_for_approval(unit, expected):
    assert drift_of(unit, File(1, 0o600, 10, "theirs")) == [("was changed", *expected)]


def test_an_untouched_host_has_no_drift_and_no_finding():
    assert drift_of(Unit("kubelet"), File(1, 0o600, 10, "ours")) == []
    assert reasons(units={"kubelet": Unit("kubelet", restarts=40, age=600)}) == []


def test_a_stopped_unit_of_somebody_elses_is_not_started():
    found = drift_of(Unit("etcd", state="inactive"), File(1, 0o600, 10, "theirs"), unmarked={SETTINGS})
    assert found == [("was replaced by one without Moorage's mark", ("etcd",), True)]


def test_an_etcd_without_data_is_never_started():
    stopped = Unit("etcd", state="inactive")
    assert drift_of(stopped, None, has_etcd_data=False) == [("was deleted", (), False)]
    assert only_finding(stopped, has_etcd_data=False).reason == "EtcdDataLost"


@pytest.mark.parametrize(("skew", "causes"), [(29, []), (-3600, ["Its clock is 3,600 s behind the console's."])])
def test_a_skewed_clock(skew, causes):
    assert [finding.cause for finding in diagnosis.diagnose(Facts(skew=skew))] == causes


@pytest.mark.parametrize(("clock", "skew"), [(1000, -100), (1110, 0), (1200, 80)])
def test_a_slow_answer_is_not_taken_for_skew(clock, skew):
    assert parse(f"clock {clock}\nuptime 1\nboot b\n", started=1100, ended=1120).skew == skew


@pytest.mark.parametrize(
    ("disk", "expected"),
    [
        (Disk("/", 20 * GIB, GIB // 2, 1000, 900), ["DiskFull"]),
        (Disk("/", 1000 * GIB, 30 * GIB, 1000, 900), []),
        (Disk("/", 20 * GIB, 9 * GIB, 1000, 3), ["InodesExhausted"]),
        (Disk("/", 20 * GIB, 9 * GIB, 0, 0), []),  # as btrfs reports it
        (Disk("/", 20 * GIB, 9 * GIB, 1000, 900, is_read_only=True), ["DiskReadOnly"]),
    ],
)
def test_disks(disk, expected):
    assert reasons(disks=[disk]) == expected


def test_a_failed_units_evidence_is_its_own_line_and_not_systemds():
    journal = ("E0101 the cause", "kubelet.service: Main process exited, code=exited", "Failed to start kubelet")
    assert only_finding(Unit("kubelet", journal=journal, **CRASHING)).evidence == "E0101 the cause"


def test_only_a_failure_that_new_certificates_cure_offers_a_repair():
    assert only_finding(Unit("etcd", journal=("tls: private key does not match",), **CRASHING)).repair.units == (
        "etcd",
    )
    assert only_finding(Unit("etcd", journal=("bind: address already in use",), **CRASHING)).repair is None


def test_a_kill_is_blamed_on_memory_only_if_systemd_or_the_kernel_says_so():
    killed = Unit("etcd", journal=("etcd.service: Main process exited, code=killed, status=9/KILL",), **CRASHING)
    assert only_finding(killed).reason == "UnitFailed"
    assert (
        only_finding(killed, memory_kills=("oom-kill:task_memcg=/system.slice/etcd.service,",)).reason == "OutOfMemory"
    )
    by_systemd = replace(killed, journal=("etcd.service: A process of this unit has been killed by the OOM killer.",))
    assert only_finding(by_systemd).reason == "OutOfMemory"


@pytest.mark.parametrize(("count", "expected"), [(1, []), (2, ["EtcdDiskSlow"])])
def test_one_slow_write_is_not_a_slow_disk(count, expected):
    assert reasons(slow_syncs=("slow fdatasync",) * count) == expected


@pytest.mark.parametrize(("hours", "is_raised"), [((0, 1, 5), True), ((0, 1, 7), False)])
def test_three_repairs_in_six_hours_keep_being_undone(hours, is_raised):
    entries = [history.Entry(at=NOW - timedelta(hours=ago), by="host", subject="x", message="") for ago in hours]
    assert bool(list(history.findings(entries, NOW))) is is_raised


@pytest.mark.parametrize(
    ("lines", "count"), [("counted yes\nlisted 9\nupdate a\nupdate b", 2), ("counted yes", None), ("listed 9", None)]
)
def test_a_host_without_package_lists_is_not_said_to_be_up_to_date(lines, count):
    assert System.parse(f"name Debian\nkernel 6\nboot b\n{lines}\n", NOW).update_count == count
