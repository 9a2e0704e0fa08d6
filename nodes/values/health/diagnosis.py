"""Names what is wrong on a host.

A check is a pure function that takes the `Facts` of one examination, and yields a `Finding` for each fault that they
show. To add one, write it here and put it in `CHECKS`. If it needs a new fact, print a tagged line for that in
nodes/engine/health/examine.sh, and read it in facts.py. Give a finding a `Repair` only if that cures it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime

from django.template.defaultfilters import filesizeformat
from pydantic import BaseModel

from .drift import Drift
from .facts import Facts, Unit

MAX_SKEW_SECONDS = 30
#: A disk is nearly full when it has less than this share free, and also less than the amount.
MIN_FREE_SHARE = 0.05
MIN_FREE_BYTES = 2 << 30
MIN_FREE_INODES = 100_000
MAX_SLOW_SYNCS = 1
SERVICES = {2379: "etcd", 2380: "etcd", 6443: "the API server"}
#: What systemd says about any unit that ends, whatever the cause.
GENERIC_LINE = re.compile(r"Failed to start |[-\w]+\.service: (Failed with result|(Main|Control) process exited)")
BAD_CREDENTIAL = re.compile(r"tls: |x509: |PEM")


class Repair(BaseModel, frozen=True):
    #: What the button does, as a sentence.
    summary: str
    #: These get their files, programs and certificates again, and are restarted.
    units: tuple[str, ...] = ()
    installs_programs: bool = False


class Finding(BaseModel, frozen=True):
    #: A word in CamelCase, for programs.
    reason: str
    cause: str
    evidence: str
    #: What a person can do.
    remedy: str
    repair: Repair | None = None


def skewed_clock(facts: Facts) -> Iterator[Finding]:
    if abs(facts.skew) > MAX_SKEW_SECONDS:
        yield Finding(
            reason="ClockSkew",
            cause=f"Its clock is {abs(facts.skew):,.0f} s {'ahead of' if facts.skew > 0 else 'behind'} the console's.",
            evidence="`date` on the host was compared with the console's time.",
            remedy="Synchronise the host's time, as with `timedatectl set-ntp true`, or else the console's.",
        )


def full_disks(facts: Facts) -> Iterator[Finding]:
    for disk in facts.disks:
        subject = f"The disk of {disk.path}"
        if disk.is_read_only:
            remedy = "The kernel does this after disk errors. Read `dmesg`, check the disk, and reboot."
            evidence = f"{disk.path} cannot be written."
            yield Finding(reason="DiskReadOnly", cause=f"{subject} is read-only.", evidence=evidence, remedy=remedy)
        elif disk.free < min(disk.size * MIN_FREE_SHARE, MIN_FREE_BYTES):
            yield Finding(
                reason="DiskFull",
                cause=f"{subject} is {100 - 100 * disk.free // disk.size} % full.",
                evidence=f"{filesizeformat(disk.free)} of {filesizeformat(disk.size)} are free.",
                remedy=f"Free some space, or grow the disk. `du -xh -d 2 {disk.path}` shows what uses it.",
            )
        elif disk.free_inodes < min(disk.inodes * MIN_FREE_SHARE, MIN_FREE_INODES):
            yield Finding(
                reason="InodesExhausted",
                cause=f"{subject} has used {100 - 100 * disk.free_inodes // disk.inodes} % of its inodes.",
                evidence=f"{disk.free_inodes:,} of {disk.inodes:,} are free.",
                remedy=f"Delete small files. `du -x --inodes -d 2 {disk.path}` shows where they are.",
            )


def missing_programs(facts: Facts) -> Iterator[Finding]:
    if names := ", ".join(facts.missing_programs):
        yield Finding(
            reason="ProgramsMissing",
            cause=f"It lacks {names}.",
            evidence="The pod network and Services need these, and they were not found.",
            remedy="Install their packages again.",
            repair=Repair(summary="Install the missing packages.", installs_programs=True),
        )


def expired_certificates(facts: Facts) -> Iterator[Finding]:
    for stem, expiry in facts.certificates.items():
        if expiry < datetime.now(UTC):
            yield Finding(
                reason="CertificateExpired",
                cause=f"The certificate {stem.rpartition('/')[2]} has expired.",
                evidence=f"{stem}.crt was valid until {expiry:%Y-%m-%d %H:%M} UTC.",
                remedy="Replace it, and restart the unit that uses it.",
                repair=Repair(summary="Issue a new certificate, and restart its unit.", units=(facts.owners[stem],)),
            )


def lost_etcd_data(facts: Facts) -> Iterator[Finding]:
    if "etcd" in facts.units and not facts.has_etcd_data:
        yield Finding(
            reason="EtcdDataLost",
            cause="Its etcd has lost its data.",
            evidence="/var/lib/etcd/member does not exist, so Moorage does not start etcd.",
            remedy="If the other members have a quorum, delete this node and add another. If not, restore a snapshot.",
        )


def memory_kills(facts: Facts) -> Iterator[Finding]:
    for unit in facts.units.values():
        if line := _memory_kill(unit, facts):
            remedy = "Give the host more memory, or set limits on its pods."
            if unit.memory_max:
                places = ", ".join(unit.drop_ins) or "its unit"
                remedy = f"Raise or remove its MemoryMax of {filesizeformat(int(unit.memory_max))}, in {places}."
            cause = f"The kernel killed {unit.name} for lack of memory."
            yield Finding(reason="OutOfMemory", cause=cause, evidence=line, remedy=remedy)


def failed_units(facts: Facts) -> Iterator[Finding]:
    for unit in facts.units.values():
        if not unit.is_down or _memory_kill(unit, facts) or (unit.name == "etcd" and not facts.has_etcd_data):
            continue
        line, remedy, repair = _telling_line(unit), "Read its log.", None
        if unit.file_state.startswith("masked"):
            line, remedy = "Its unit is masked.", f"Run `systemctl unmask {unit.name}`."
        elif unit.drop_ins:
            remedy = f"Read its log, and check {', '.join(unit.drop_ins)}, which Moorage did not write."
        elif unit.is_crashing and BAD_CREDENTIAL.search(line):
            repair = Repair(summary=f"Issue new certificates to {unit.name}, and restart it.", units=(unit.name,))
        state = {"inactive": "is stopped", "failed": "has failed"}.get(unit.state, "keeps exiting")
        yield Finding(reason="UnitFailed", cause=f"{unit.name} {state}.", evidence=line, remedy=remedy, repair=repair)


def frozen_units(facts: Facts) -> Iterator[Finding]:
    for unit in facts.units.values():
        if unit.is_frozen and not unit.is_down:
            yield Finding(
                reason="UnitFrozen",
                cause=f"{unit.name} is running, and does not respond.",
                evidence="Its process is stopped, or its health check got no answer in 5 s.",
                remedy="Restart it, and read its log for what came before.",
                repair=Repair(summary=f"Restart {unit.name}.", units=(unit.name,)),
            )


def blocked_ports(facts: Facts) -> Iterator[Finding]:
    for target in facts.blocked:
        yield Finding(
            reason="PortBlocked",
            cause=f"It cannot reach port {target.port} of {target.node}.",
            evidence=f"Connections to {target.key} {facts.failed_connections[target.key]}, "
            f"although {SERVICES[target.port]} listens there.",
            remedy=f"Allow TCP port {target.port} in the firewalls on and between both hosts, and check the routes.",
        )


def slow_etcd_disk(facts: Facts) -> Iterator[Finding]:
    if len(facts.slow_syncs) > MAX_SLOW_SYNCS:
        yield Finding(
            reason="EtcdDiskSlow",
            cause="etcd's disk is slow: its writes have lately taken over a second.",
            evidence=facts.slow_syncs[-1],
            remedy="Give /var/lib/etcd a faster disk, or one that nothing else uses.",
        )


def lost_quorum(facts: Facts) -> Iterator[Finding]:
    if facts.members_down:
        yield Finding(
            reason="QuorumLost",
            cause="etcd has lost its quorum.",
            evidence=f"These members are down, or have no leader: {', '.join(facts.members_down)}.",
            remedy="Bring most of the members back. If they are lost for good, restore a snapshot.",
        )


#: Causes come before what follows from them, since a node's condition shows the first finding.
CHECKS: tuple[Callable[[Facts], Iterable[Finding]], ...] = (
    skewed_clock,
    full_disks,
    missing_programs,
    expired_certificates,
    lost_etcd_data,
    memory_kills,
    blocked_ports,
    frozen_units,
    failed_units,
    slow_etcd_disk,
    lost_quorum,
)


def diagnose(facts: Facts) -> list[Finding]:
    return [finding for check in CHECKS for finding in check(facts)]


def awaiting_approval(drift: Drift) -> Finding:
    units = " and ".join(drift.restart)
    return Finding(
        reason="RepairAwaitsApproval",
        cause=f"{drift}.",
        evidence=f"Putting it back restarts {units}, so Moorage has left it as it is.",
        remedy="To keep the change, make it in the cluster's settings first.",
        repair=Repair(summary=f"Put {drift.subject} back, and restart {units}.", units=drift.restart),
    )


def _memory_kill(unit: Unit, facts: Facts) -> str:
    """Only on cgroup v2 does systemd know why a unit was killed. Otherwise the kernel's log says."""
    if line := next((line for line in unit.journal if "OOM killer" in line), ""):
        return line
    if any("status=9/KILL" in line for line in unit.journal):
        return next((line for line in reversed(facts.memory_kills) if f"/{unit.name}.service," in line), "")
    return ""


def _telling_line(unit: Unit) -> str:
    telling = [line for line in unit.journal if not GENERIC_LINE.match(line)] or unit.journal
    return telling[-1] if telling else "Its journal has no recent error."
