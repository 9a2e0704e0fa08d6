"""Compares a host with its manifest, and says what repairing each difference takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from nodes.host_paths import CONFIG

from .facts import Facts, File
from .manifest import Manifest

#: Restarting one of these while it works can interrupt the API, or the pods' probes and logs.
DISRUPTIVE_UNITS = ("etcd", "kube-apiserver", "kubelet", "containerd", "moorage-haproxy", "moorage-keepalived")


@dataclass(frozen=True)
class Drift:
    kind: Literal["file", "binary", "certificate", "image", "unit"]
    #: A path, or the name of an image or of a unit.
    subject: str
    #: It completes a sentence that starts with the subject, such as "was changed".
    problem: str
    #: The units that the repair must start or restart.
    restart: tuple[str, ...] = ()
    needs_approval: bool = False

    def __str__(self) -> str:
        return f"{self.subject} {self.problem}"


def find(manifest: Manifest, facts: Facts) -> list[Drift]:
    drifts = [*_files(manifest, facts), *_binaries(manifest, facts), *_certificates(manifest, facts)]
    if facts.images is not None:
        drifts += (Drift("image", name, "was removed") for name in manifest.images if name not in facts.images)
    # Starting such a unit would run what nobody has agreed to keep.
    held = {unit for drift in drifts if drift.needs_approval for unit in drift.restart}
    return drifts + [drift for drift in _units(manifest, facts) if drift.subject not in held]


def _files(manifest: Manifest, facts: Facts) -> Iterator[Drift]:
    for path, sha256 in manifest.files.items():
        file = facts.files.get(path)
        if file is None and path.startswith(CONFIG) and path.endswith(".conflist"):
            # containerd stops watching a folder that was deleted. The node is not ready until it starts again.
            yield Drift("file", path, "was deleted", ("containerd",))
        elif file is None:
            yield _drift("file", path, "was deleted", manifest, facts)
        elif file.size and path in facts.unmarked:
            users = tuple(manifest.users_of(path))
            yield Drift("file", path, "was replaced by one without Moorage's mark", users, needs_approval=True)
        elif file.sha256 != sha256:
            yield _drift("file", path, "was changed", manifest, facts, file)
        elif path.startswith(CONFIG) and file.mode & 0o077:
            yield Drift("file", path, "was opened to other users")


def _binaries(manifest: Manifest, facts: Facts) -> Iterator[Drift]:
    for path, size in manifest.binaries.items():
        file = facts.files.get(path)
        if file is None:
            yield _drift("binary", path, "was deleted", manifest, facts)
        elif size not in (0, file.size) or not file.mode & 0o100:
            yield _drift("binary", path, "was changed", manifest, facts, file)


def _certificates(manifest: Manifest, facts: Facts) -> Iterator[Drift]:
    for stem in manifest.certificates:
        key = facts.files.get(f"{stem}.key")
        if stem not in facts.certificates:
            yield _drift("certificate", stem, "lost its certificate or its key", manifest, facts)
        elif key and key.mode & 0o077:
            yield Drift("certificate", stem, "had a key that other users could read")


def _drift(
    kind: Literal["file", "binary", "certificate"],
    subject: str,
    problem: str,
    manifest: Manifest,
    facts: Facts,
    changed: File | None = None,
) -> Drift:
    """A unit that has run since before the change still has Moorage's settings, and needs no restart."""
    units = [facts.units[name] for name in manifest.users_of(subject) if _may_start(name, facts)]
    affected = [unit for unit in units if unit.is_down or (changed and unit.started_at >= changed.changed_at)]
    disrupts = any(not unit.is_down and unit.name in DISRUPTIVE_UNITS for unit in affected)
    return Drift(kind, subject, problem, tuple(unit.name for unit in affected), disrupts)


def _units(manifest: Manifest, facts: Facts) -> Iterator[Drift]:
    for unit in (facts.units[name] for name in manifest.units if _may_start(name, facts)):
        if unit.is_stopped:
            yield Drift("unit", unit.name, "was stopped", (unit.name,))
        elif unit.file_state == "disabled":
            yield Drift("unit", unit.name, "was disabled")


def _may_start(unit: str, facts: Facts) -> bool:
    """Without its data, etcd would start an empty cluster, whose kubelets would then stop every pod."""
    return unit in facts.units and (unit != "etcd" or facts.has_etcd_data)
