"""Installs components on one host, and explains why a unit does not start."""

import asyncio
import shlex
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from console.core.outcomes import Failed
from nodes.binaries.images import archive
from nodes.binaries.releases import Binary
from nodes.engine.components.base import Component
from nodes.engine.components.runtime import ctr, ctr_images_command
from nodes.engine.topology.keys import ClusterKeys
from nodes.engine.topology.layout import API_PORT
from nodes.host_paths import CONFIG, PKI
from nodes.ssh.shell import CommandFailed, Shell
from nodes.values.runtime.settings import Runtime

CHUNK_BYTES = 1 << 20
JOURNAL_LINES = 15
POLL_SECONDS = 0.1
UNIT_CHECK_SECONDS = 2.5
MAX_CRASHES = 3
IMPORT_SECONDS = 600

# The size check and the rename ensure that a truncated copy is never taken for the binary.
RECEIVE = """
mkdir -p "${target%/*}"
trap 'rm -f "$target.$$"' EXIT
cat > "$target.$$"
[ "$(stat -c %s "$target.$$")" = "$size" ] || { echo "The copy of $target was cut short." >&2; exit 1; }
chmod 755 "$target.$$"
mv "$target.$$" "$target"
"""
# Renamed into place, so that no unit reads half a file. etcd's files stay its own.
REPLACE_CERTIFICATES = f"""
new={PKI}.new
rm -rf $new
mkdir -m 700 $new
tar -x -m -C $new
for file in $new{PKI}/*; do [ ! -e {PKI}/${{file##*/}} ] || chown --reference={PKI}/${{file##*/}} $file; done
mv $new{PKI}/* {PKI}/
rm -r $new
"""


class Installer:
    def __init__(self, shell: Shell, cache: Path) -> None:
        self.shell, self.cache = shell, cache
        self._systemd = asyncio.Lock()

    async def copy(self, binaries: list[Binary]) -> int:
        """Copy the binaries that the host lacks, and return the number of bytes sent."""
        if not binaries:
            return 0
        targets = shlex.join(binary.target for binary in binaries)
        present = (await self.shell.run(f"stat -c '%s %n' {targets} 2>/dev/null || true")).splitlines()
        sent = 0
        for binary in binaries:
            source = binary.source(self.cache)
            if not source.exists():  # the install phases normally download packages earlier, and concurrently
                await binary.package.obtain(self.cache)
            size = source.stat().st_size
            if f"{size} {binary.target}" not in present:
                await self.shell.run(f"target={shlex.quote(binary.target)} size={size}\n{RECEIVE}", chunks_of(source))
                sent += size
        return sent

    async def import_image(self, path: Path, name: str, runtime: Runtime | None = None) -> None:
        runtime = runtime or Runtime()
        # The label stops the kubelet from garbage-collecting an image that cannot be pulled.
        label = f"{ctr(runtime)} images label {shlex.quote(name)} io.cri-containerd.pinned=pinned"
        await self.shell.run(f"{ctr_images_command(runtime, 'import')} -\n{label}", chunks_of(path), IMPORT_SECONDS)

    async def install(self, components: list[Component], keys: ClusterKeys) -> None:
        """Write the components' files and certificates, and restart their units."""
        files = {path: text for component in components for path, text in component.files.items()}
        files |= issue_certificates(components, keys)
        units = shlex.join(component.unit for component in components)
        async with self._systemd:  # concurrent installs would overwrite each other's shared files
            enable = f"systemctl enable --quiet --no-reload {units}\nsystemctl daemon-reload"
            await self.shell.run(f"tar -x -m -C /\n{enable}", [pack(files)])
        try:
            # Without reset-failed, earlier crashes would be counted against the new start.
            verb = "reload-or-restart" if all(component.reloads for component in components) else "restart"
            restart = f"systemctl reset-failed {units} 2>/dev/null || true\nsystemctl {verb} {units}"
            await self.shell.run("".join(component.preparation for component in components) + restart)
        except CommandFailed as failure:
            for component in components:
                await self._require_running(component.unit, strictly=True)
            raise failure

    async def reissue(self, components: list[Component], keys: ClusterKeys) -> None:
        """Give the components new certificates, which they pick up without a restart."""
        units = [component.unit for component in components if component.reloads and component.certificates]
        reloads = "".join(f"systemctl try-reload-or-restart {unit}\n" for unit in units)
        await self.shell.run(REPLACE_CERTIFICATES + reloads, [pack(issue_certificates(components, keys))])

    async def require_route(self, api_servers: list[str]) -> None:
        """Fail if no API server is reachable, since the kubelet would wait silently. The check needs bash."""
        attempts = " || ".join(f"timeout 5 bash -c ': </dev/tcp/{address}/{API_PORT}'" for address in api_servers)
        try:
            await self.shell.run(f"! command -v bash >/dev/null || {attempts}")
        except CommandFailed:
            servers = ", ".join(f"{address}:{API_PORT}" for address in api_servers)
            remedy = "Check the routes and firewalls between the hosts, and their internal addresses."
            raise Failed("ApiUnreachable", f"The host cannot reach the API server at {servers}. {remedy}") from None

    async def wait_for(
        self,
        unit: str,
        goal: str,
        condition: Callable[[], Awaitable[bool]],
        seconds: float,
        pause: float = POLL_SECONDS,
    ) -> None:
        """Wait for a condition that the unit should bring about. Gives up early if the unit is crash-looping."""
        started = checked = time.monotonic()
        while not await condition():
            if time.monotonic() - started > seconds:
                raise await self.failure(unit, f"{unit} did not {goal} within {seconds:.0f} s.")
            if time.monotonic() - checked > UNIT_CHECK_SECONDS:
                await self._require_running(unit)
                checked = time.monotonic()
            await asyncio.sleep(pause)

    async def require_steady(self, units: list[str]) -> None:
        """Wait briefly until all the units are active. It is for units that have no readiness check."""
        for _ in range(MAX_CRASHES * 3):
            states = (await self.shell.run(f"systemctl is-active {shlex.join(units)} || true")).split()
            down = [unit for unit, state in zip(units, states, strict=True) if state != "active"]
            if not down:
                return
            await self._require_running(down[0])
            await asyncio.sleep(1)
        raise await self.failure(down[0], f"{down[0]} does not stay running.")

    async def require_uninterrupted(self, units: list[str], seconds: float) -> None:
        """Fail unless each unit stays up for `seconds`. A crash-looping unit is active much of the time."""

        async def invocations() -> list[str]:
            show = "echo $(systemctl show -p InvocationID -p ActiveState $unit)"
            return (await self.shell.run(f"for unit in {shlex.join(units)}; do {show}; done")).splitlines()

        before = await invocations()
        await asyncio.sleep(seconds)
        for unit, first, second in zip(units, before, await invocations(), strict=True):
            if first != second or "ActiveState=active" not in second:
                raise await self.failure(unit, f"{unit} does not stay running.")

    async def _require_running(self, unit: str, *, strictly: bool = False) -> None:
        output = await self.shell.run(f"systemctl show --property=ActiveState,NRestarts {shlex.quote(unit)}")
        properties = dict(line.split("=", 1) for line in output.split())
        is_restarting = properties["ActiveState"] == "activating" and not strictly
        if not (properties["ActiveState"] == "active" or is_restarting) or int(properties["NRestarts"]) >= MAX_CRASHES:
            raise await self.failure(unit, f"{unit} does not start.")

    async def failure(self, unit: str, headline: str) -> Failed:
        journal = await self.shell.run(f"journalctl --unit={shlex.quote(unit)} -n {JOURNAL_LINES} -o cat --no-pager")
        tail = "\n".join(line[:360] for line in journal.strip().splitlines()[-JOURNAL_LINES:])
        return Failed("UnitFailed", f"{headline} The end of its journal:\n{tail}")


def issue_certificates(components: list[Component], keys: ClusterKeys) -> dict[str, str]:
    files: dict[str, str] = {}
    for component in components:
        for stem, (authority, request) in component.certificates.items():
            pair = keys.issue(authority, request)
            files |= {f"{stem}.crt": pair.certificate, f"{stem}.key": pair.key}
    return files


def pack(files: dict[str, str]) -> bytes:
    """Return a tar archive of the files. Only root reads the units, and what is below CONFIG, where all secrets are."""
    contents = {path: text.encode() for path, text in files.items()}
    return archive(contents, mode=lambda path: 0o600 if path.startswith(CONFIG) or path.endswith(".service") else 0o644)


def chunks_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
