"""One rehearsal, from the snapshot's file to the problems that it shows."""

import asyncio
import platform
import re
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from django.utils import timezone

from clusters.kube.client import ERRORS, Api
from clusters.pki.certificates import Request
from console.core.outcomes import Outcome
from nodes.binaries.releases import architecture_of
from nodes.engine import components
from nodes.engine.components.audit import LOG as AUDIT_LOG
from nodes.engine.components.base import flags_of, kubeconfig_file, kubeconfig_path
from nodes.engine.components.etcd import DATA
from nodes.engine.install.build import Build
from nodes.engine.install.installer import issue_certificates
from nodes.engine.snapshots import files
from nodes.host_paths import CONFIG, PKI
from nodes.models import Snapshot
from nodes.values.configurations import AppliedConfig, Part
from nodes.values.rehearsal import Problem, Rehearsal

from . import flags, objects, workspace
from .workspace import Workspace, WorkspaceError

API_SERVER = "kube-apiserver"
CLIENT = "rehearsal"
MAX_SECONDS = 1200
START_SECONDS = 180
#: An API server that cannot read some resource answers, and never becomes ready.
READY_SECONDS = 30
ERROR_LINE = re.compile(r'^(Error|error|panic|flag provided|invalid |[EF]\d{4} )|"level":"(fatal|panic)"|failed to')


def rehearse(build: Build, wanted: Mapping[Part, AppliedConfig], snapshot: Snapshot, target: str) -> Rehearsal:
    result = Rehearsal(target=target, snapshot=snapshot.name, finished_at=timezone.now())
    copy = Copy(build, wanted, snapshot, result)
    cause = ""
    try:
        with files.scratch(f"rehearsal-{build.cluster.uid}") as folder:
            files.read_back(snapshot, folder / "db")
            build.run.call(lambda: asyncio.wait_for(copy.run(folder), MAX_SECONDS))
    except TimeoutError:
        cause = f"It took over {MAX_SECONDS // 60} minutes."
    except (Outcome, WorkspaceError) as error:
        cause = str(error)
    if cause:
        result.problems.append(Problem(reason="NotRun", subject="", message=f"The rehearsal did not finish. {cause}"))
    result.finished_at = timezone.now()
    return result


class Copy:
    """The target's control plane. Of the cluster's keys it gets only those that decrypt Secrets."""

    def __init__(
        self, build: Build, wanted: Mapping[Part, AppliedConfig], snapshot: Snapshot, result: Rehearsal
    ) -> None:
        self.build, self.counts, self.result = build, snapshot.counts, result
        layout = replace(build.layout, keys=build.layout.keys.only_for_decrypting())
        self.etcd, self.control = layout.with_config(wanted["etcd"]), layout.with_config(wanted["control"])
        self.components = components.of_part(self.etcd, layout.etcd_members[0], "etcd")
        self.components |= components.of_part(self.control, layout.control_planes[0], "control")
        self.flags = {unit: flags_of(component) for unit, component in self.components.items()}
        self.programs: dict[str, Path] = {}

    async def run(self, folder: Path) -> None:
        await self._fetch_programs()
        paths = self._write_files(folder / "config")
        self._note_what_differs(paths)
        async with workspace.opened(folder, list(self.programs.values())) as space:
            for unit in self.components:
                await self._parse_flags(space, unit)
            if any(problem.subject in ("etcd", API_SERVER) for problem in self.result.problems):
                return
            kubectl = partial(space.run, self.programs["kubectl"], f"--kubeconfig={kubeconfig_path(CLIENT)}")
            if await self._start(space, kubectl, paths):
                reader = objects.Reader(kubectl, self.control.release.version)
                await reader.read_all(self.counts)
                await reader.check_requested(await self._requested_apis())
                self.result.object_count = reader.count
                self.result.problems += reader.problems
                self.result.notes += reader.notes

    async def _fetch_programs(self) -> None:
        """Always the release's own: the console runs no image of a tenant's choosing."""
        architecture, restorer = architecture_of(platform.machine()), self.etcd.release.restore_program
        for name in (*self.components, restorer, "kubectl"):
            binary = (self.etcd if name.startswith("etcd") else self.control).release.binary(name, architecture)
            await binary.package.obtain(self.build.cache)
            self.programs[name] = binary.source(self.build.cache)

    def _write_files(self, root: Path) -> set[str]:
        keys, units = self.control.keys, list(self.components.values())
        client = keys.issue("kubernetes", Request(CLIENT, "system:masters"))
        texts = {path: text for unit in units for path, text in unit.files.items() if path.startswith(f"{CONFIG}/")}
        texts |= issue_certificates(units, keys) | kubeconfig_file(self.control, CLIENT, "127.0.0.1")
        texts |= {f"{PKI}/{CLIENT}.crt": client.certificate, f"{PKI}/{CLIENT}.key": client.key}
        for path, text in texts.items():
            file = root / PurePosixPath(path).relative_to(CONFIG)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        return set(texts)

    def _note_what_differs(self, paths: set[str]) -> None:
        for unit, layout in (("etcd", self.etcd), (API_SERVER, self.control)):
            service, given = layout.config.services.of_unit(unit), self.flags[unit]
            if skipped := [name for name in flags.left_out(given, paths) if given[name] not in (AUDIT_LOG, DATA)]:
                self.result.notes.append(f"{unit} parsed --{', --'.join(skipped)}, and then started without.")
            if service.image or service.extra_env:
                self.result.notes.append(f"{unit} ran from the release, without its own image or environment.")

    async def _parse_flags(self, space: Workspace, unit: str) -> None:
        result = await space.run(self.programs[unit], *flags.as_arguments(self.flags[unit]), "--version")
        if not result.succeeded:
            cause = _cause(result.errors + result.output.decode(errors="replace"), index=0)
            self._report("FlagRefused", unit, f"refuses its flags. {cause}")

    async def _start(self, space: Workspace, kubectl: objects.Kubectl, paths: set[str]) -> bool:
        restorer = self.programs[self.etcd.release.restore_program]
        restored = await space.run(restorer, "snapshot", "restore", "db", *flags.as_arguments(flags.MEMBER))
        if not restored.succeeded:
            self._report("DoesNotStart", "etcd", f"cannot restore the snapshot. {_cause(restored.errors)}")
            return False
        for unit, adapt in (("etcd", flags.of_etcd), (API_SERVER, flags.of_api_server)):
            await space.start(unit, self.programs[unit], *flags.as_arguments(adapt(self.flags[unit], paths)))
        deadline, has_answered = time.monotonic() + START_SECONDS, False
        while time.monotonic() < deadline:
            await asyncio.sleep(0.5)
            for unit in ("etcd", API_SERVER):
                if (log := await space.last_words(unit)) is not None:
                    self._report("DoesNotStart", unit, f"does not start. {_cause(log)}")
                    return False
            answer = await kubectl("get", "--raw", "/readyz", "--request-timeout=5s")
            if answer.succeeded:
                return True
            if not has_answered and "[+]" in answer.errors:
                deadline, has_answered = time.monotonic() + READY_SECONDS, True
        failing = ", ".join(re.findall(r"\[-\](\S+)", answer.errors)[:5])
        self._report("DoesNotStart", API_SERVER, f"does not become ready. Failing: {failing or 'it does not answer'}.")
        return has_answered

    async def _requested_apis(self) -> list[tuple[str, str]]:
        """The running API servers count the calls to deprecated APIs since they started."""
        requested = []
        for host in self.build.layout.control_planes:
            try:
                async with Api(self.build.layout.connection(only=host)) as api:
                    requested += objects.deprecated_in((await api.http.get("metrics")).raise_for_status().text)
            except (*ERRORS, ValueError, KeyError):
                self.result.notes.append(f"{host.name} did not say which deprecated APIs it is asked for.")
        return requested[:100]

    def _report(self, reason: Any, unit: str, predicate: str) -> None:
        version = self.etcd.release.origin.etcd if unit == "etcd" else self.control.release.version
        self.result.problems.append(Problem(reason=reason, subject=unit, message=f"{unit} {version} {predicate}"))


def _cause(log: str, index: int = -1) -> str:
    lines = [line for line in log.splitlines() if line.strip()]
    return ([line for line in lines if ERROR_LINE.search(line)] or lines or ["It printed nothing."])[index][:600]
