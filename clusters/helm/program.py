"""Installs and uninstalls one Helm release."""

import asyncio
import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from django.conf import settings
from lightkube.resources.core_v1 import ConfigMap, Secret

from clusters.kube.client import Api
from console.core.net import downloads
from console.core.outcomes import Failed, Retry
from console.core.programs import conda, processes, sandbox

from . import relay

VERSION = "4.2.0"
PACKAGE = f"kubernetes-helm=={VERSION}[sha256=3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b]"
HOOK_SECONDS = 300
# A chart's template can loop forever.
MEMORY_LIMIT = ("prlimit", f"--data={2 << 30}")
UNFINISHED = ["pending-install", "pending-upgrade", "pending-rollback", "uninstalling"]
#: A label of each revision that Moorage installs. helm carries it over to later ones.
OWNER = "moorage.io/owner"
HELM_FAILED = "HelmFailed"


def fetch(cache: Path) -> Path:
    return conda.install(cache / "programs" / f"kubernetes-helm-{VERSION}", [PACKAGE], dependencies=False) / "bin/helm"


@dataclass(frozen=True)
class Mark:
    """Identifies the releases that belong to one record. The field names are stored in `Cluster.removed_releases`."""

    value: str
    #: The uids of revisions that are ours though they have no label, since 0.1.0 installed them.
    recognised: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Release:
    """A Helm release, which is changed only if it carries the mark."""

    api: Api
    name: str
    namespace: str
    mark: Mark

    async def history(self, storage: Any = Secret) -> list[Any]:
        """Return helm's record of each revision, oldest first."""
        listing = self.api.list(storage, namespace=self.namespace, labels={"owner": "helm", "name": self.name})
        revisions = [revision async for revision in listing]
        return sorted(revisions, key=lambda revision: revision.metadata.labels.get("version", "").zfill(9))  # 9 < 10

    async def is_ours(self) -> bool:
        history = await self.history()
        if not history:
            return False
        if owner := history[-1].metadata.labels.get(OWNER):
            return bool(owner == self.mark.value)
        return any(revision.metadata.uid in self.mark.recognised for revision in history)

    async def is_foreign(self) -> bool:
        """Whether someone else's release has this name. With HELM_DRIVER, its records may be in ConfigMaps."""
        return not await self.is_ours() and bool(await self.history() or await self.history(ConfigMap))

    async def require_ours(self) -> None:
        if await self.is_foreign():
            raise Failed(
                "NotOurs",
                f"The namespace {self.namespace} has a Helm release named {self.name} that Moorage did not install "
                "for this. Use another name, or turn on adopt to replace that release's chart and values.",
            )

    async def install(
        self, chart: bytes, values: Sequence[str], *, trusted: bool, create_namespace: bool = True, adopt: bool = False
    ) -> None:
        """Install or upgrade the release. Later `values` override earlier ones."""
        if not adopt:
            await self.require_ours()
        await self._delete_unfinished_revisions()
        value_files = {f"values-{number}.yaml": text.encode() for number, text in enumerate(values)}
        options = ["--install", "--reset-values", "--history-max=5", f"--labels={OWNER}={self.mark.value}"]
        # A first install that applies on the server would overwrite the cluster's definitions with the chart's crds/.
        if await self._is_installed():
            options += ["--server-side=true", "--force-conflicts"]
        else:
            options.append("--server-side=false")
        if create_namespace:
            options.append("--create-namespace")
        if not trusted:  # a chart's schema can name URLs, which helm would fetch without the address check
            options.append("--skip-schema-validation")
        options += [f"--values={name}" for name in value_files]
        await run(
            self.api, self.namespace, {"chart.tgz": chart, **value_files}, "upgrade", self.name, "chart.tgz", *options
        )

    async def uninstall(self, *, with_hooks: bool = True) -> bool:
        """Returns False if the release belongs to someone else, and so was left in place."""
        if not await self.is_ours():
            return not await self.is_foreign()
        await run(
            self.api,
            self.namespace,
            {},
            "uninstall",
            self.name,
            "--ignore-not-found",
            *([] if with_hooks else ["--no-hooks"]),
        )
        return True

    async def _is_installed(self) -> bool:
        history = await self.history()
        return bool(history) and history[-1].metadata.labels.get("status") != "uninstalled"

    async def _delete_unfinished_revisions(self) -> None:
        """helm refuses to continue after a run that was killed."""
        for record in await self.history():
            if record.metadata.labels.get("status") in UNFINISHED:
                await self.api.remove(record)


async def run(
    api: Api,
    namespace: str,
    files: Mapping[str, bytes],
    *arguments: str,
    hook_seconds: int = HOOK_SECONDS,
    driver: str = "secret",
) -> None:
    """Run helm in the sandbox, with the rights of `api`. Raises Retry."""
    try:
        helm = await asyncio.to_thread(fetch, settings.MOORAGE.cache)
    except conda.FetchError as error:
        raise Retry(downloads.FAILED, str(error)) from error
    sandbox_command = await asyncio.to_thread(sandbox.require, settings.MOORAGE)
    with tempfile.TemporaryDirectory() as folder:
        async with relay.serving(api) as url:
            for name, content in {**files, "kubeconfig": _kubeconfig(url)}.items():
                Path(folder, name).touch(0o600)
                Path(folder, name).write_bytes(content)
            mounts = ["--ro-bind", str(helm), "/helm", "--ro-bind", folder, "/work", "--chdir", "/work"]
            common = ["--kubeconfig=kubeconfig", f"--namespace={namespace}", f"--timeout={hook_seconds}s"]
            process = await asyncio.create_subprocess_exec(
                *(*MEMORY_LIMIT, *sandbox_command, *mounts, "--remount-ro", "/", "--", "/helm", *arguments, *common),
                env={"PATH": sandbox.PATH, "HOME": "/tmp", "GOMEMLIMIT": "512MiB", "HELM_DRIVER": driver},
                cwd="/",
                stdin=DEVNULL,
                stdout=DEVNULL,
                stderr=PIPE,
            )
            try:
                _, errors = await processes.finish(process, 2 * hook_seconds)
            except TimeoutError:
                raise Retry(HELM_FAILED, f"helm did not end within {2 * hook_seconds} s.") from None
    if process.returncode:
        output = errors.decode(errors="replace").replace(url, "")
        raise Retry(HELM_FAILED, f"helm: {(output.partition('Error: ')[2] or output).strip()[:2000]}")


def _kubeconfig(url: str) -> bytes:
    cluster, context = {"name": "c", "cluster": {"server": url}}, {"name": "c", "context": {"cluster": "c"}}
    return json.dumps({"current-context": "c", "clusters": [cluster], "contexts": [context]}).encode()
