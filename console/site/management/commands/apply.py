import sys
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from console.core.formats import yaml
from console.core.management.users import enabled_user
from console.core.values.problems import Problem
from console.site.apply import export
from console.site.apply.batch import apply
from console.site.apply.documents import Options
from console.site.apply.readers import detect
from console.site.queries import full_name

OPTIONS = {
    "tenant": "for a superuser, the tenant of objects that have no spec.tenantID (default: the user's tenant)",
    "name": "the name for the cluster in a cluster.yml or kubeconfig",
    "kubernetes_version": "use this version instead of the one in a cluster.yml",
    "ssh_credential": "the stored SSH key for the hosts of a cluster.yml, or for a site's hosts that have none",
    "context": "the context to import from a kubeconfig (default: its current context)",
}
DRY_RUN_LABELS = {"create": "would be created", "update": "would change", "unchanged": "unchanged"}
SAVED_LABELS = {"create": "created", "update": "changed", "unchanged": "unchanged"}


class Command(BaseCommand):
    help = (
        "Create or update the objects in a file of manifests, an RKE cluster.yml or a kubeconfig, all or nothing. "
        "It never deletes an object, and works whether or not the console is running."
    )
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        file_help = "the YAML or JSON file to apply, or - for standard input"
        parser.add_argument("-f", "--file", required=True, action="append", help=file_help)
        parser.add_argument("--dry-run", action="store_true", help="report what would happen, and save nothing")
        parser.add_argument("--diff", action="store_true", help="show each change as a diff")
        parser.add_argument("--user", default="admin", help="the user whose rights apply (default: admin)")
        for name, help_text in OPTIONS.items():
            parser.add_argument(f"--{name.replace('_', '-')}", default="", help=help_text)

    def handle(self, *args: Any, **flags: Any) -> None:
        file_name, *others = flags["file"]
        if others:
            raise CommandError("Give one file. Several can be joined with a line of --- between them.")
        try:
            content = _read_up_to(file_name, detect.MAX_BYTES + 1)
        except OSError as error:
            raise CommandError(str(error)) from None
        read_file = partial(_read_referenced_file, Path(file_name).parent)
        options = Options(flags["dry_run"], **{name: flags[name] for name in OPTIONS}, read_file=read_file)
        result = apply(enabled_user(flags["user"]), content, options)
        for level, problems in (("warning", result.report.warnings), ("error", result.report.errors)):
            for problem in problems:
                self.stderr.write(_format_problem(file_name, level, problem), style_func=str)
        if result.report.errors:
            raise CommandError("Nothing was applied.")
        labels = SAVED_LABELS if result.is_saved else DRY_RUN_LABELS
        for item in result.items:
            self.stdout.write(f"{item.obj.kind} {full_name(item.obj)} {labels[item.action]}")
            if flags["diff"]:
                for line in export.diff(type(item.obj), item.before, item.after):
                    self.stdout.write(f"  {line}")


def _read_up_to(name: str, max_bytes: int) -> bytes:
    try:
        if name == "-":
            return sys.stdin.buffer.read(max_bytes)
        with Path(name).open("rb") as file:
            return file.read(max_bytes)
    except OSError as error:
        raise OSError(f"Cannot read {name}: {error.strerror}.") from None


def _read_referenced_file(folder: Path, name: str) -> str:
    """Reads a file that the applied file names. A relative path starts at the applied file's folder."""
    try:
        path = folder.absolute() / Path(name).expanduser()
    except RuntimeError:
        raise OSError(f"Cannot read {name}: there is no such user.") from None
    content = _read_up_to(str(path), yaml.MAX_BYTES + 1)
    if len(content) > yaml.MAX_BYTES:
        raise ValueError(f"{path} is larger than 1 MiB.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not in UTF-8.") from None


def _format_problem(file_name: str, level: str, problem: Problem) -> str:
    position = f"{file_name}:{problem.line}" if problem.line else file_name
    text = ": ".join(filter(None, (position, level, problem.field, problem.message)))
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in text)
