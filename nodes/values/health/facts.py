"""What one examination saw on a host. nodes/engine/health/examine.sh prints it, one tagged line for each fact."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from cryptography import x509

from .manifest import Target

#: A unit that has restarted this often, and has run for less than this since, is in a crash loop.
CRASH_LOOP_RESTARTS = 3
STEADY_SECONDS = 30


@dataclass(frozen=True)
class Unit:
    name: str
    #: systemd's ActiveState, SubState and UnitFileState.
    state: str = "active"
    sub_state: str = "running"
    file_state: str = "enabled"
    restarts: int = 0
    #: By the host's clock.
    started_at: float = 0
    age: float = 0
    #: The drop-in files that are not Moorage's.
    drop_ins: tuple[str, ...] = ()
    memory_max: str = ""
    #: Its main process is stopped, or does not answer its health check.
    is_frozen: bool = False
    #: Its recent errors, oldest first. They are read only for a unit that is down or has just restarted.
    journal: tuple[str, ...] = ()

    @property
    def is_stopped(self) -> bool:
        return self.state in ("inactive", "failed")

    @property
    def is_crashing(self) -> bool:
        is_young = self.restarts >= CRASH_LOOP_RESTARTS and self.age < STEADY_SECONDS
        return self.sub_state.startswith("auto-restart") or (is_young and not self.is_stopped)

    @property
    def is_down(self) -> bool:
        return self.is_stopped or self.is_crashing


@dataclass(frozen=True)
class File:
    size: int
    mode: int
    changed_at: float
    sha256: str = ""


@dataclass(frozen=True)
class Disk:
    path: str
    size: int
    free: int
    inodes: int
    free_inodes: int
    is_read_only: bool = False


@dataclass(frozen=True)
class Facts:
    #: How many seconds the host's clock is ahead of the console's, at the least. Negative if it is behind.
    skew: float = 0
    uptime: float = 0
    boot_id: str = ""
    is_paused: bool = False
    units: Mapping[str, Unit] = field(default_factory=dict)
    #: By path. A missing file has no entry.
    files: Mapping[str, File] = field(default_factory=dict)
    #: The unit files that do not say that Moorage installed them.
    unmarked: frozenset[str] = frozenset()
    #: When each certificate expires, by its path without .crt. One that is unusable, or lacks its key, has no entry.
    certificates: Mapping[str, datetime] = field(default_factory=dict)
    #: None if containerd did not answer.
    images: frozenset[str] | None = None
    missing_programs: tuple[str, ...] = ()
    has_etcd_data: bool = True
    disks: Sequence[Disk] = ()
    #: The kernel's lines about processes that it killed for memory, and etcd's about its disk.
    memory_kills: tuple[str, ...] = ()
    slow_syncs: tuple[str, ...] = ()
    listening: frozenset[int] = frozenset()
    #: How each connection that failed did so, by `Target.key`.
    failed_connections: Mapping[str, str] = field(default_factory=dict)
    #: What the watchdog has restored since the boot, each with the uptime at which it did.
    restored: Sequence[tuple[float, str]] = ()
    # The console adds the rest.
    #: The unit that each certificate belongs to.
    owners: Mapping[str, str] = field(default_factory=dict)
    #: Those of the failed connections whose target was seen to listen meanwhile.
    blocked: Sequence[Target] = ()
    #: For a member of an etcd that has lost its quorum: the members that are down.
    members_down: tuple[str, ...] = ()


def tagged(output: str) -> defaultdict[str, list[str]]:
    """Return the lines of a script's output, without their first word, by that word."""
    lines = defaultdict(list)
    for line in output.replace("\0", "").split("\n"):
        tag, _, rest = line.partition(" ")
        lines[tag].append(rest)
    return lines


def parse(output: str, started: float, ended: float) -> Facts:
    """`started` and `ended` are the console's times around the call. Raises ValueError or LookupError."""
    lines = tagged(output)
    clock, sums = float(lines["clock"][0]), _by_first_word(lines["sum"], reverse=True)
    sizes = (line.split(" ", 3) for line in lines["file"])
    return Facts(
        skew=clock - min(max(clock, started), ended),
        uptime=float(lines["uptime"][0]),
        boot_id=lines["boot"][0],
        is_paused=bool(lines["paused"]),
        units={unit.name: unit for unit in _units(lines, clock)},
        files={path: File(int(size), int(mode, 8), float(at), sums.get(path, "")) for size, mode, at, path in sizes},
        unmarked=frozenset(lines["unmarked"]),
        certificates=dict(_certificates(lines)),
        images=frozenset(lines["image"]) if lines["images"] else None,
        missing_programs=tuple(lines["missing"]),
        has_etcd_data=bool(lines["etcd-data"]),
        disks=_disks(lines),
        memory_kills=tuple(lines["oom"]),
        slow_syncs=tuple(lines["slow"]),
        listening=frozenset(int(port, 16) for port in lines["listening"]),
        failed_connections=_by_first_word(lines["unreachable"]),
        restored=[(float(uptime), what) for uptime, _, what in (line.partition(" ") for line in lines["restored"])],
    )


def _by_first_word(lines: Iterable[str], *, reverse: bool = False) -> dict[str, str]:
    pairs = ((first, rest.strip()) for first, _, rest in (line.partition(" ") for line in lines))
    return {rest: first for first, rest in pairs} if reverse else dict(pairs)


def _units(lines: Mapping[str, list[str]], clock: float) -> Iterator[Unit]:
    started = _by_first_word(lines["started"], reverse=True)
    for block in filter(str.strip, "\n".join(lines["unit"]).split("\n\n")):
        shown = dict(line.partition("=")[::2] for line in block.splitlines())
        name = shown["Id"].removesuffix(".service")
        started_at = float(started.get(f"invocation:{name}.service", 0))
        yield Unit(
            name=name,
            state=shown["ActiveState"],
            sub_state=shown["SubState"],
            file_state=shown.get("UnitFileState", ""),
            restarts=int(shown.get("NRestarts") or 0),
            started_at=started_at,
            age=clock - started_at,
            drop_ins=tuple(path for path in shown["DropInPaths"].split() if _is_foreign_drop_in(path, name)),
            memory_max=shown.get("MemoryMax", "").replace("infinity", ""),
            is_frozen=name in lines["frozen"],
            journal=tuple(lines[f"journal:{name}"]),
        )


def _is_foreign_drop_in(path: str, unit: str) -> bool:
    """A distribution's drop-ins for all services explain nothing."""
    return f"/{unit}.service.d/" in path and not path.endswith("/moorage.conf")


def _certificates(lines: Mapping[str, list[str]]) -> Iterator[tuple[str, datetime]]:
    for stem, text in _by_first_word(lines["certificate"]).items():
        try:
            expiry = x509.load_der_x509_certificate(base64.b64decode(text)).not_valid_after_utc
        except ValueError:
            continue
        if f"{stem}.key" in lines["key"]:
            yield stem, expiry


def _disks(lines: Mapping[str, list[str]]) -> list[Disk]:
    """Folders on one file system count once, under the first of their names."""
    disks: dict[str, Disk] = {}
    for identity, *numbers, path in map(str.split, lines["disk"]):
        block, blocks, free, inodes, free_inodes = map(int, numbers)
        disk = Disk(path, block * blocks, block * free, inodes, free_inodes, path in lines["read-only"])
        disks.setdefault(f"{identity} {blocks}", disk)
    return list(disks.values())
