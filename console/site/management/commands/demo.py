import shutil
import subprocess
import sys
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser
from django.db import ProgrammingError

from console.embedded.servers import borrowed_servers
from console.embedded.supervisor import AlreadyRunning, Stopped, running_console
from console.environment import StartupError, command_name
from console.site import demo
from nodes.drivers.local import privilege


class Command(BaseCommand):
    help = (
        "Start the console, and build `demo`, a real cluster of three local hosts on this machine. "
        "Local hosts need root or sudo. If the console is already running, the cluster is built there."
    )
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--yes", action="store_true", help="install missing system packages without asking")
        parser.add_argument("--clean", action="store_true", help="remove the demo cluster and its hosts, and exit")

    def handle(self, *args: Any, **options: Any) -> None:
        _ask_for_sudo()
        if options["clean"]:
            return _clean()
        _install_missing_packages(options["yes"])
        try:
            with running_console(settings.MOORAGE) as console:
                print(f"\nMoorage is ready.\n\n{console.how_to_sign_in()}", flush=True)
                console.run_beside("demo", demo.build)
                print(f"\nThe console is at {settings.MOORAGE.url}. Ctrl-C stops it.", flush=True)
                console.supervise()
        except AlreadyRunning:
            print("Moorage is already running, so the demo is built there.")
            with borrowed_servers(settings.MOORAGE):
                demo.build()
        except Stopped:
            print(f"\nMoorage has stopped. The demo's hosts keep running until `{command_name()} demo --clean`.")


def _clean() -> None:
    with borrowed_servers(settings.MOORAGE):
        try:
            demo.clean()
        except ProgrammingError:
            print("This console has never been started, so there is no demo.")
        else:
            print(f"The demo is gone. Downloads and the host image stay in {settings.MOORAGE.cache}.")


def _ask_for_sudo() -> None:
    if not privilege.has_privilege() and shutil.which("sudo") and sys.stdin.isatty():
        print("Local hosts need root, so sudo asks for your password.")
        subprocess.run(["sudo", "-v"])


def _install_missing_packages(has_consent: bool) -> None:
    missing = privilege.missing_packages()
    if missing and privilege.has_privilege() and shutil.which("apt-get"):
        question = f"Local hosts need the system packages {', '.join(missing)}. Install them? [y/N] "
        if has_consent or (sys.stdin.isatty() and input(question).strip().lower() in ("y", "yes")):
            print(f"Installing {', '.join(missing)} ...", flush=True)
            try:
                privilege.install_packages(missing)
            except subprocess.CalledProcessError:
                raise StartupError("apt-get could not install them; its error is above.") from None
    if obstacle := privilege.obstacle():
        hint = "\nOr run this again with --yes." if missing and privilege.has_privilege() else ""
        raise StartupError(f"{obstacle}{hint}")
