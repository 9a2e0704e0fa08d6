"""Installs containerd, and the other programs that the engine needs, where they are missing."""

import io
import re
import shlex
from collections.abc import Awaitable, Callable, Mapping, Sequence

from console.core.net import downloads
from console.core.outcomes import Failed
from nodes.ssh.shell import CommandFailed, Shell

from .preflight import Survey, survey

INSTALL_SECONDS = 900
LARGEST_SCRIPT = 1 << 20
RUNTIME = "containerd"
PACKAGE_OF = {"containerd": RUNTIME, "ctr": RUNTIME, "nft": "nftables", "tar": "tar"}
IP_PACKAGE = {"apt": "iproute2", "dnf": "iproute"}
# A new machine's own first update may still hold the lock. One broken source must not stop the install.
INSTALL = {
    "apt": """
    export DEBIAN_FRONTEND=noninteractive
    apt="apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold"
    $apt update || true
    $apt install --allow-downgrades --no-install-recommends {packages}
    """,
    "dnf": "dnf --quiet --assumeyes install {packages}",
}
REMEDY = {
    "apt": "Mend the host's apt sources",
    "dnf": "On RHEL and its relatives containerd comes from Docker's repository. Add that",
}
RUN_SCRIPT = """
script=$(mktemp)
trap 'rm -f "$script"' EXIT
cat > "$script"
interpreter=$(sed -n '1s/^#! *//p' "$script")
${interpreter:-sh} "$script" </dev/null
"""
LOOK = """
if command -v apt-get >/dev/null; then echo apt; elif command -v dnf >/dev/null; then echo dnf; else echo; fi
for program in {programs}; do command -v "$program" >/dev/null || echo "$program"; done
"""
# Debian starts and enables what it installs. A unit that was there before is its owner's, and is left as it is.
HOLD_BACK = """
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
    shell: Shell, found: Survey, log: Callable[[str], Awaitable[None]], *, url: str, version: str, trusted: bool
) -> None:
    """`url` and `version` are a template's engineInstallURL and dockerVersion."""
    if url:
        await log(f"Running {url}")
        await _run_script(shell, url, version, trusted)
        found = await survey(shell)
    packages = {
        PACKAGE_OF.get(program) or IP_PACKAGE.get(found["packager"], "") for program in found["missing"].split()
    }
    if not _has_version(found, version):
        packages.add(RUNTIME)
    if url:
        packages.discard(RUNTIME)  # the script's word is final
    if packages and found["packager"]:
        await log(f"Installing {', '.join(sorted(packages))} with {found['packager']}")
        await _install(shell, found["packager"], packages, version)
        found = await survey(shell)
    cause = "The install script left it so." if url else "Install that, or name a script that does."
    if found["missing"]:
        raise Failed("InstallFailed", f"The host still lacks {', '.join(found['missing'].split())}. {cause}")
    if not _has_version(found, version):
        raise Failed(
            "InstallFailed", f"The host has containerd {_version(found)}, and the template asks for {version}. {cause}"
        )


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
    look = LOOK.format(programs=shlex.join(programs))
    packager, *missing = (await shell.run(look)).splitlines()
    if not missing:
        return
    if packager not in packages:
        raise Failed(
            "InstallFailed", f"The host lacks {', '.join(missing)}, and has neither apt nor dnf. Install that."
        )
    names = shlex.join(packages[packager])
    await log(f"Installing {', '.join(packages[packager])} with {packager}")
    script = HOLD_BACK.format(services=shlex.join(services)) + INSTALL[packager].format(packages=names)
    try:
        await shell.run(script, seconds=INSTALL_SECONDS)
    except CommandFailed as failure:
        headline = f"{packager} could not install {names}. Mend the host's sources, or install it by hand."
        raise Failed("InstallFailed", f"{headline}\n{failure.message}") from None
    if missing := (await shell.run(look)).splitlines()[1:]:
        raise Failed("InstallFailed", f"The host still lacks {', '.join(missing)} after installing {names}.")


async def _run_script(shell: Shell, url: str, version: str, trusted: bool) -> None:
    script = io.BytesIO()
    await downloads.download(url, script.write, most_bytes=LARGEST_SCRIPT, trusted=trusted)
    text = script.getvalue().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    try:
        await shell.run(f"export VERSION={shlex.quote(version)}\n{RUN_SCRIPT}", [text], INSTALL_SECONDS)
    except CommandFailed as failure:
        raise Failed("InstallFailed", f"The install script failed.\n{failure.message}") from None


async def _install(shell: Shell, packager: str, packages: set[str], version: str) -> None:
    pin, failures = f"{'=' if packager == 'apt' else '-'}{version}*" if version else "", []
    # Docker's repository has it under a name of its own, which a pinned version must give.
    for runtime in [RUNTIME, *[f"{RUNTIME}.io"] * bool(pin and RUNTIME in packages)]:
        names = shlex.join(runtime + pin if package == RUNTIME else package for package in sorted(packages))
        try:
            await shell.run(INSTALL[packager].format(packages=names), seconds=INSTALL_SECONDS)
        except CommandFailed as failure:
            headline = f"{packager} could not install {names}. {REMEDY[packager]}, or install it by hand."
            failures.append(f"{headline}\n{failure.message}")
        else:
            return
    raise Failed("InstallFailed", failures[0])


def _version(found: Survey) -> str:
    return next(iter(re.findall(r" v?(\d+\.\d+\.\d+)", found["containerd"])), "")


def _has_version(found: Survey, wanted: str) -> bool:
    return not wanted or f"{_version(found)}.".startswith(f"{wanted}.")
