import sys
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from console.core.formats import yaml
from console.core.management.users import enabled_user
from console.core.values.problems import Problem
from console.site.apply import export
from console.site.apply.batch import Applied, apply
from console.site.apply.documents import Options
from console.site.apply.readers import detect

OPTIONS = {
    "tenant": "for objects that name none (default: the user's)",
    "name": "the name of the cluster in a cluster.yml or a kubeconfig",
    "kubernetes_version": "instead of a cluster.yml's own",
    "ssh_credential": "the stored key that opens a cluster.yml's hosts",
    "context": "the one to import from a kubeconfig",
}
WORDS = {
    "create": ("would be created", "created"),
    "update": ("would change", "changed"),
    "unchanged": ("unchanged",) * 2,
}


class Command(BaseCommand):
    help = "Apply manifests, a cluster.yml or a kubeconfig, all or nothing."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("-f", "--file", required=True, action="append", help="YAML or JSON; - is standard input")
        parser.add_argument("--dry-run", action="store_true", help="say what would happen, and keep nothing")
        parser.add_argument("--diff", action="store_true", help="show each change")
        parser.add_argument("--user", default="admin", help="with whose rights (default: admin)")
        for name, words in OPTIONS.items():
            parser.add_argument(f"--{name.replace('_', '-')}", default="", help=words)

    def handle(self, *args: Any, **given: Any) -> None:
        name, *others = given["file"]
        if others:
            raise CommandError("Give one file. Several can be joined with a line of --- between them.")
        try:
            content = _start_of(name, detect.MAX_BYTES)
        except OSError as error:
            raise CommandError(str(error)) from None
        chosen = {option: given[option] for option in OPTIONS}
        options = Options(given["dry_run"], **chosen, read_file=partial(_named_file, Path(name).parent))
        result = apply(enabled_user(given["user"]), content, options)
        for level, problems in (("warning", result.notes.warnings), ("error", result.notes.errors)):
            for problem in problems:
                self.stderr.write(_described(name, level, problem), style_func=str)
        if result.notes.errors:
            raise CommandError("Nothing was applied.")
        for item in result.items:
            self.stdout.write(f"{_title(item)} {WORDS[item.action][result.is_saved]}")
            if given["diff"] and (lines := export.difference(type(item.obj), item.before, item.after)):
                self.stdout.write("\n".join(f"  {line}" for line in lines))


def _start_of(name: str, most_bytes: int) -> bytes:
    try:
        if name == "-":
            return sys.stdin.buffer.read(most_bytes + 1)
        with Path(name).open("rb") as file:
            return file.read(most_bytes + 1)
    except OSError as error:
        raise OSError(f"Cannot read {name}: {error.strerror}.") from None


def _named_file(folder: Path, name: str) -> str:
    """A relative path starts at the file that names it."""
    try:
        path = folder.absolute() / Path(name).expanduser()
    except RuntimeError:
        raise OSError(f"Cannot read {name}: there is no such user.") from None
    if len(content := _start_of(str(path), yaml.MAX_BYTES)) > yaml.MAX_BYTES:
        raise ValueError(f"{path} is larger than 1 MiB.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not in UTF-8.") from None


def _title(item: Applied) -> str:
    return f"{item.obj.kind} {'/'.join(filter(None, (item.obj.parent_name, item.obj.name)))}"


def _described(name: str, level: str, problem: Problem) -> str:
    text = ": ".join(
        filter(None, (f"{name}:{problem.line}" if problem.line else name, level, problem.field, problem.message))
    )
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text)
