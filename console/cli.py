"""The `moorage` command, which `./run` and `manage.py` also call."""

import gc
import io
import os
import sys
from contextlib import suppress

from console import VERSION
from console.client import logins, output
from console.client.errors import Exit, Failure, Misuse

PROCESSES = {"web", "worker", "watch", "edge"}
# These refuse a database from a newer release, or one whose key is missing.
CHECK_DATABASE = {"token", "apply", "diff", "export", "registry", "migrate"}
# These start the private servers for as long as they run, if the console is down.
NEED_SERVERS = {
    *CHECK_DATABASE,
    *("changepassword", "resettwofactor", "createsuperuser"),
    *("makemigrations", "showmigrations", "shell", "dumpdata"),
    *("setup", "backup", "restore", "rotatekeys"),
}

#: These go to a console that you have logged in to, and otherwise work on this machine's.
REMOTE_OR_LOCAL = {"apply", "diff", "export"}
#: These are Django's commands until you have logged in, and then the console's actions.
ACTION_OR_DJANGO = {"check", "test"}
#: Moorage's and Django's commands for the console's own machine. Any other word is for the remote command line.
LOCAL = {
    *PROCESSES,
    *NEED_SERVERS,
    *("up", "demo", "mirror", "help", "version", "check", "test", "testserver", "runserver", "dbshell", "flush"),
    *("clearsessions", "collectstatic", "findstatic", "compilemessages", "makemessages", "createcachetable"),
    *("diffsettings", "inspectdb", "loaddata", "sendtestemail", "startapp", "startproject", "spectacular"),
    *("sqlflush", "sqlmigrate", "sqlsequencereset", "optimizemigration", "squashmigrations", "generateschema"),
    *("remove_stale_contenttypes", "account_unsetmultipleprimaryemails"),
}
#: As in kubectl, these may come before the command.
LEADING_OPTIONS = ("--context", "--tenant", "-n", "--namespace")

USAGE = """Usage: {moorage} COMMAND

On any machine:
  login URL     Save a console and a token as a context; also logout, context, whoami
  get KIND      List or watch objects; also describe, logs, kinds
  apply -f FILE Apply manifests, a cluster.yml or a kubeconfig
  diff -f FILE  Show what that would change
  export [PATH] Print a tenant or an object as YAML
  delete, wait  Delete objects, or wait until they are ready
  kubeconfig    Issue a kubeconfig for a cluster or a namespace
  plan, approve Review and approve a plan; every other action is a command too
  completion    Print the script for a shell

On the console's machine, as are apply, diff and export with no login or with --local:
  up            Start the console
  demo          Start it and build a real three-node cluster on this machine
  token USER    Print a new API token
  registry      Print what an external registry needs to take Moorage's tokens
  mirror FOLDER Fetch all that clusters with no route out need
  backup FILE   Write all of the console's data to one file
  restore FILE  Restore such a file into an empty home
  rotatekeys    Encrypt the stored secrets with a new key
  setup         Migrate, before `web`, `worker`, `watch` and `edge` run one by one
  help          List Django's commands too; `COMMAND --help` explains one"""


def main() -> None:
    gc.set_threshold(10_000)  # at the default of 700, the collector runs many times for each page of rows
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # manifests are in UTF-8, whatever the locale
    is_forced = "--local" in sys.argv
    arguments = [word for word in sys.argv[1:] if word != "--local"]
    try:
        if "_MOORAGE_COMPLETE" in os.environ:
            _run_remote(["completion"])
        elif arguments in ([], ["-h"], ["--help"]):
            print(USAGE.format(moorage=logins.program()))
        elif arguments == ["--version"]:
            print(VERSION)
        elif _is_local(arguments, is_forced=is_forced):
            sys.argv[1:] = _command_first(arguments)
            _run_local()
        else:
            _run_remote(_command_first(arguments))
    except Failure as failure:
        output.note(f"moorage: {failure}")
        sys.exit(failure.code)


def _command_first(arguments: list[str]) -> list[str]:
    index = 0
    while index < len(arguments) and arguments[index].partition("=")[0] in LEADING_OPTIONS:
        index += 1 if "=" in arguments[index] else 2
    if index >= len(arguments):
        raise Misuse("Give a command.")
    if arguments[0] == "help" and len(arguments) == 2 and arguments[1] not in LOCAL - REMOTE_OR_LOCAL:
        return [arguments[1], "--help"]
    end = index + (2 if arguments[index] == "action" else 1)
    return [*arguments[index:end], *arguments[:index], *arguments[end:]]


def _is_local(arguments: list[str], *, is_forced: bool) -> bool:
    command = _command_first(arguments)[0]
    if command not in LOCAL and is_forced:
        raise Misuse(f"`{command}` works only through a console's API, so it takes no --local.")
    if command in REMOTE_OR_LOCAL | ACTION_OR_DJANGO and not is_forced:
        return not (arguments[0].startswith("--context") or logins.is_configured())
    return command in LOCAL


def _run_remote(arguments: list[str]) -> None:
    from console.client.main import run

    sys.exit(run(arguments, LOCAL))


def _run_local() -> None:
    if sys.argv[1] != "diff":
        _run_django()
        return
    try:  # 1 means drift, so no other end may have that code
        _run_django()
    except SystemExit as end:
        if isinstance(end.code, str):
            raise Misuse(end.code.removeprefix("moorage: ")) from None
        raise
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(Exit.BUG)


def _run_django() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")

    from django.core.management import execute_from_command_line
    from django.db import OperationalError

    from console.core.values import origin
    from console.embedded.servers import ensure_servers
    from console.environment import Environment, StartupError

    try:
        if sys.argv[1] in NEED_SERVERS and "--help" not in sys.argv:
            environment = Environment.read()
            if sys.argv[1] in REMOTE_OR_LOCAL and not (environment.external_database or environment.home.exists()):
                # A pipeline that lacks its variables must not fetch PostgreSQL and make a home.
                raise StartupError(
                    f"This machine has no console in {environment.home}. To use one elsewhere, run "
                    f"`{logins.program()} login URL`, or set MOORAGE_SERVER and MOORAGE_TOKEN. To start one here, run "
                    f"`{logins.program()} up`."
                )
            with ensure_servers(environment), origin.coming_from(origin.Origin(origin.COMMAND)):
                _check_database(sys.argv[1])
                execute_from_command_line()
        else:
            if sys.argv[1] in PROCESSES and "--help" not in sys.argv:
                with suppress(OperationalError):  # these processes wait for a database that is down
                    _check_database(sys.argv[1])
                gc.freeze()  # a full collection would otherwise walk all that was just loaded
            execute_from_command_line()
    except StartupError as error:
        sys.exit(f"moorage: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _check_database(command: str) -> None:
    import django

    django.setup()
    from console.embedded import preparation

    if command in (*PROCESSES, "rotatekeys"):
        preparation.require_prepared()
    elif command in CHECK_DATABASE:
        preparation.check_database()
