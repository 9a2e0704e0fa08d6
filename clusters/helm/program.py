"""Installs and uninstalls one release."""

import asyncio
import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from django.conf import settings
from lightkube import operators
from lightkube.resources.core_v1 import Secret

from console.core import conda, downloads, processes, sandbox
from console.core.reconcile.outcomes import Retry

from ..client import Api
from . import relay

VERSION = "4.2.0"
PACKAGE = f"kubernetes-helm=={VERSION}[sha256=3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b]"
HOOK_SECONDS = 300
# A template can loop for ever.
MEMORY_LIMIT = ("prlimit", f"--data={2 << 30}")
UNFINISHED = ["pending-install", "pending-upgrade", "pending-rollback", "uninstalling"]


def fetch(cache: Path) -> Path:
    return conda.install(cache / "programs" / f"kubernetes-helm-{VERSION}", [PACKAGE], dependencies=False) / "bin/helm"


@dataclass(frozen=True)
class Release:
    api: Api
    name: str
    namespace: str

    async def install(
        self, chart: bytes, values: Sequence[str], *, trusted: bool, makes_namespace: bool = True
    ) -> None:
        """Later values win. A chart's schema can name URLs, which helm would fetch past the address check."""
        await self._forget_unfinished()
        files = {"chart.tgz": chart, **{f"values-{number}.yaml": text.encode() for number, text in enumerate(values)}}
        options = ["--install", "--force-conflicts", "--reset-values", "--history-max=5"]
        options += ["--create-namespace"] * makes_namespace
        options += ["--skip-schema-validation"] * (not trusted)
        await self._run(
            files, "upgrade", self.name, "chart.tgz", *options, *(f"--values={each}" for each in list(files)[1:])
        )

    async def uninstall(self) -> None:
        await self._run({}, "uninstall", self.name, "--ignore-not-found")

    async def _forget_unfinished(self) -> None:
        """helm refuses to go on from a run that was killed."""
        labels = {"owner": "helm", "name": self.name, "status": operators.in_(UNFINISHED)}
        async for record in self.api.list(Secret, namespace=self.namespace, labels=labels):  # type: ignore[arg-type]
            await self.api.discard(Secret, str(record.metadata and record.metadata.name), self.namespace)

    async def _run(self, files: Mapping[str, bytes], *arguments: str) -> None:
        try:
            helm = await asyncio.to_thread(fetch, settings.MOORAGE.cache)
        except conda.FetchError as error:
            raise Retry(downloads.FAILED, str(error)) from error
        walls = await asyncio.to_thread(sandbox.require, settings.MOORAGE)
        with tempfile.TemporaryDirectory() as folder:
            async with relay.opened(self.api) as url:
                for name, content in {**files, "kubeconfig": _kubeconfig(url)}.items():
                    Path(folder, name).touch(0o600)
                    Path(folder, name).write_bytes(content)
                mounts = ["--ro-bind", str(helm), "/helm", "--ro-bind", folder, "/work", "--chdir", "/work"]
                common = ["--kubeconfig=kubeconfig", f"--namespace={self.namespace}", f"--timeout={HOOK_SECONDS}s"]
                process = await asyncio.create_subprocess_exec(
                    *(*MEMORY_LIMIT, *walls, *mounts, "--remount-ro", "/", "--", "/helm", *arguments, *common),
                    env={"PATH": sandbox.PATH, "HOME": "/tmp", "GOMEMLIMIT": "512MiB"},
                    cwd="/",
                    stdin=DEVNULL,
                    stdout=DEVNULL,
                    stderr=PIPE,
                )
                try:
                    _, errors = await processes.finish(process, 2 * HOOK_SECONDS)
                except TimeoutError:
                    raise Retry("HelmFailed", f"helm did not end within {2 * HOOK_SECONDS} s.") from None
        if process.returncode:
            said = errors.decode(errors="replace").replace(url, "")
            raise Retry("HelmFailed", f"helm: {(said.partition('Error: ')[2] or said).strip()[:2000]}")


def _kubeconfig(url: str) -> bytes:
    cluster, context = {"name": "c", "cluster": {"server": url}}, {"name": "c", "context": {"cluster": "c"}}
    return json.dumps({"current-context": "c", "clusters": [cluster], "contexts": [context]}).encode()
