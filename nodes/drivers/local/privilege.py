"""Checks that this machine can run local hosts, and runs `hostctl` as root."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from typing import Any

from console.core.outcomes import Failed, Retry
from console.environment import SOURCE_ROOT, Environment, private_folder

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
TIMEOUT_SECONDS = 30 * 60  # the first request builds the host image
PACKAGE_OF = {"mmdebstrap": "mmdebstrap", "systemd-nspawn": "systemd-container", "ip": "iproute2"}
ROUTER_PACKAGE_OF = {"slirp4netns": "slirp4netns"}
NO_PRIVILEGE = (
    "Local hosts need root or sudo, and the console has neither. "
    "Run it as root, or as a user whom `sudo -n true` lets through."
)


def as_root() -> list[str]:
    return [] if os.geteuid() == 0 else ["sudo", "-n"]


def has_privilege() -> bool:
    if not as_root():
        return True
    return bool(shutil.which("sudo")) and subprocess.run([*as_root(), "true"], capture_output=True).returncode == 0


def missing_packages(route_out: bool = False) -> list[str]:
    needed = PACKAGE_OF | (ROUTER_PACKAGE_OF if route_out else {})
    return [package for program, package in needed.items() if not shutil.which(program, path=PATH)]


def why_unavailable(route_out: bool = False) -> str:
    """Says why this machine cannot run local hosts, or returns an empty string."""
    if not has_privilege():
        return NO_PRIVILEGE
    if not shutil.which("apt-get", path=PATH):
        return "Local hosts are built from this machine's apt sources, so they need Debian or Ubuntu."
    if missing := missing_packages(route_out):
        return f"Local hosts need system packages. Install them: sudo apt-get install {' '.join(missing)}"
    return ""


def install_packages(packages: list[str]) -> None:
    apt = [*as_root(), "env", "DEBIAN_FRONTEND=noninteractive", f"PATH={PATH}", "apt-get", "-qq"]
    subprocess.run([*apt, "update"], stdout=subprocess.DEVNULL)  # one broken source must not stop the install
    subprocess.run([*apt, "install", "--no-install-recommends", *packages], stdout=subprocess.DEVNULL, check=True)


async def hostctl(environment: Environment, action: str, **arguments: Any) -> Any:
    """Runs one action of `hostctl.__main__.Hosts` as root, and returns its result. Raises Failed with the cause."""
    # Created here, so that they belong to the console's user and not to root.
    (environment.cache / "host-images").mkdir(parents=True, exist_ok=True)
    folder = private_folder(environment.home / "hosts")
    hosts = {"folder": str(folder), "cache": str(environment.cache), "network": str(environment.local_network)}
    # Proxy URLs for apt may contain a password, so they go on standard input and not in arguments.
    proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    request = {"hosts": hosts, "action": action, "arguments": arguments, "proxies": proxies}
    command = [*as_root(), "env", "-i", f"PATH={PATH}", sys.executable, "-B", "-m", f"{__package__}.hostctl"]
    pipe = subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(*command, cwd=SOURCE_ROOT, stdin=pipe, stdout=pipe, stderr=pipe)
    except FileNotFoundError:
        raise Failed("NoPrivilege", NO_PRIVILEGE) from None
    try:
        answer, errors = await asyncio.wait_for(process.communicate(json.dumps(request).encode()), TIMEOUT_SECONDS)
    except TimeoutError:
        raise Failed("HostError", f"The local driver's '{action}' did not end within 30 minutes.") from None
    finally:
        with suppress(ProcessLookupError, PermissionError):
            process.terminate()
        await process.wait()
    if process.returncode and process.returncode < 0:
        raise Retry("Interrupted", f"The local driver's '{action}' was killed.")
    if process.returncode:
        raise Failed("HostError", why_unavailable() or errors.decode(errors="replace").strip())
    return json.loads(answer)
