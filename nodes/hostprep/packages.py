"""Installs containerd, and the other programs that the engine needs, where they are missing."""

import io
import shlex
from collections.abc import Awaitable, Callable, Mapping, Sequence

from console.core.net import downloads
from console.core.outcomes import Failed
from nodes.ssh.shell import CommandFailed, Shell
from nodes.values.releases.versions import first_version_in

from .preflight import HostReport, inspect_host

INSTALL_SECONDS = 900
MAX_SCRIPT_BYTES = 1 << 20
RUNTIME = "containerd"
SAME_PACKAGE = {"containerd": RUNTIME, "ctr": RUNTIME, "nft": "nftables", "tar": "tar"}
PACKAGE_OF = {
    "apt": SAME_PACKAGE | {"ip": "iproute2", "bridge": "iproute2", "/etc/protocols": "netbase"},
    "dnf": SAME_PACKAGE | {"ip": "iproute", "bridge": "iproute", "/etc/protocols": "setup"},
}
# Its lists are updated only if they do not serve. A new machine's first automatic update may still hold the locks,
# and apt's timeout does not cover that of its lists. One broken source must not stop the install.
INSTALL = {
    "apt": """
    export DEBIAN_FRONTEND=noninteractive
    apt="apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold"
    $apt install --allow-downgrades --no-install-recommends {packages} 2>/dev/null && exit
    for attempt in $(seq 100); do
        errors=$($apt update 2>&1) && break
        case $errors in *"Could not get lock"*) sleep 3 ;; *) echo "$errors" >&2; break ;; esac
    done
    $apt install --allow-downgrades --no-install-recommends {packages}
    """,
    "dnf": "dnf --quiet --assumeyes install {packages}",
}
REMEDY = {
    "apt": "Fix the host's apt sources",
    "dnf": "On RHEL and its relatives containerd comes from Docker's repository. Add that",
}
RUN_SCRIPT = """
script=$(mktemp)
trap 'rm -f "$script"' EXIT
cat > "$script"
interpreter=$(sed -n '1s/^#! *//p' "$script")
${interpreter:-sh} "$script" </dev/null
"""
FIND_MISSING = """
if command -v apt-get >/dev/null; then echo apt; elif command -v dnf >/dev/null; then echo dnf; else echo; fi
for program in {programs}; do command -v "$program" >/dev/null || echo "$program"; done
"""
# Debian starts and enables what it installs, so new units are masked meanwhile. Existing units are left alone.
KEEP_NEW_UNITS_STOPPED = """
new=
for unit in {services}; do
    [ "$(systemctl show --property=LoadState --value "$unit")" != not-found ] || new="$new $unit"
done
settle() {{
    for unit in $new; do
        systemctl unmask --quiet --runtime "$unit"
        systemctl disable --quiet --now "$unit" 2>/dev/null || true
    done
}}
trap settle EXIT
for unit in $new; do systemctl mask --quiet --runtime "$unit"; done
"""


async def ensure(
    shell: Shell,
    report: HostReport,
    log: Callable[[str], Awaitable[None]],
    *,
    url: str,
    version: str,
    trusted: bool,
    needs_runtime: bool = True,
) -> None:
    """Install what the preflight found missing. `url` is engineInstallURL, and `version` is dockerVersion."""
    if url:
        await log(f"Running {url}")
        await _run_script(shell, url, version, trusted)
        report = await inspect_host(shell, needs_runtime=needs_runtime)
    package_of = PACKAGE_OF.get(report["packager"], {})
    packages = {package_of.get(item, item) for item in report["missing"].split()}
    if not _has_version(report, version):
        packages.add(RUNTIME)
    if url:
        packages.discard(RUNTIME)  # installing containerd is the script's job
    if packages and report["packager"]:
        await log(f"Installing {', '.join(sorted(packages))} with {report['packager']}")
        await _install(shell, report["packager"], packages, version)
        report = await inspect_host(shell, needs_runtime=needs_runtime)
    cause = "The install script left it so." if url else "Install that, or name a script that does."
    if report["missing"]:
        raise Failed("InstallFailed", f"The host still lacks {', '.join(report['missing'].split())}. {cause}")
    if not _has_version(report, version):
        problem = f"The host has containerd {_version(report)}, and the template asks for {version}."
        raise Failed("InstallFailed", f"{problem} {cause}")


async def require(
    shell: Shell,
    packages: Mapping[str, Sequence[str]],
    programs: Sequence[str],
    log: Callable[[str], Awaitable[None]],
    *,
    services: Sequence[str] = (),
) -> None:
    """Install `packages`, given for "apt" and "dnf", unless the host has all of `programs`: names or full paths.

    `services` are the units that those packages bring, which neither start nor stay enabled.
    """
    find_missing = FIND_MISSING.format(programs=shlex.join(programs))
    packager, *missing = (await shell.run(find_missing)).splitlines()
    if not missing:
        return
    if packager not in packages:
        message = f"The host lacks {', '.join(missing)}, and has neither apt nor dnf. Install that."
        raise Failed("InstallFailed", message)
    names = shlex.join(packages[packager])
    await log(f"Installing {', '.join(packages[packager])} with {packager}")
    script = KEEP_NEW_UNITS_STOPPED.format(services=shlex.join(services)) + INSTALL[packager].format(packages=names)
    headline = f"{packager} could not install {names}. Fix the host's sources, or install it by hand."
    await run_installer(shell, script, headline)
    if missing := (await shell.run(find_missing)).splitlines()[1:]:
        raise Failed("InstallFailed", f"The host still lacks {', '.join(missing)} after installing {names}.")


async def provide_kernel_modules(shell: Shell, report: HostReport, log: Callable[[str], Awaitable[None]]) -> None:
    """The cloud images of RHEL 10's relatives leave out the package that has br_netfilter."""
    if report["packager"] == "dnf" and not report["container"] and not report["br_netfilter"]:
        name = f"kernel-modules-extra-{report['kernel']}"
        await log(f"Installing {name} with dnf")
        headline = f"The kernel lacks br_netfilter, and dnf could not install {name}. Update and reboot it."
        await run_installer(shell, INSTALL["dnf"].format(packages=shlex.quote(name)), headline)


async def run_installer(shell: Shell, script: str, headline: str, stdin: Sequence[bytes] = ()) -> None:
    """If the script fails, raise Failed with the headline above the end of its output."""
    try:
        await shell.run(script, stdin, INSTALL_SECONDS)
    except CommandFailed as failure:
        raise Failed("InstallFailed", f"{headline}\n{failure.message}") from None


async def _run_script(shell: Shell, url: str, version: str, trusted: bool) -> None:
    script = io.BytesIO()
    await downloads.download(url, script.write, max_bytes=MAX_SCRIPT_BYTES, trusted=trusted)
    text = script.getvalue().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    await run_installer(
        shell, f"export VERSION={shlex.quote(version)}\n{RUN_SCRIPT}", "The install script failed.", [text]
    )


async def _install(shell: Shell, packager: str, packages: set[str], version: str) -> None:
    pin = f"{'=' if packager == 'apt' else '-'}{version}*" if version else ""
    # Docker's repository calls the package containerd.io, and a pinned version works only with the real name.
    candidates = [RUNTIME, f"{RUNTIME}.io"] if pin and RUNTIME in packages else [RUNTIME]
    failures = []
    for runtime in candidates:
        names = shlex.join(runtime + pin if package == RUNTIME else package for package in sorted(packages))
        headline = f"{packager} could not install {names}. {REMEDY[packager]}, or install it by hand."
        try:
            return await run_installer(shell, INSTALL[packager].format(packages=names), headline)
        except Failed as failure:
            failures.append(failure)
    raise failures[0]


def _version(report: HostReport) -> str:
    return first_version_in(report["containerd"])


def _has_version(report: HostReport, wanted: str) -> bool:
    return not wanted or f"{_version(report)}.".startswith(f"{wanted}.")
