"""The commands that show objects."""

import sys
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click

from console.client import output, tables, watching
from console.client.errors import Exit, Failure, Misuse
from console.client.session import Session, Target
from console.client.storage import write_private
from console.client.tables import Object, Table
from console.client.targets import API_VERSION, Selection, refuse_record

from . import options

#: Events and audit entries can number a million.
DEFAULT_RECORDS = 100
MAX_EVENTS = 20


@click.command()
@options.selection
@options.output_format("yaml", "json", "name", "wide")
@options.flag("-w", "--watch", help="keep running, and print each change")
@options.flag("--output-watch-events", "as_events", help="with -w and -o json or yaml, print {type, object}")
@options.text("--phase", help="only those in this phase")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="at most this many (default: all, or 100 records)")
@options.flag("--no-headers", help="leave out the table's headings")
@options.flag("--ignore-not-found", "missing_ok", help="print nothing for a name that does not exist")
@options.with_session
def get(session: Session, form: str | None, **flags: Any) -> None:
    """List objects, or show those that you name."""
    selection = options.selection_in(flags)
    targets = selection.targets(session)
    filters = {"labelSelector": selection.selector, "phase": flags["phase"]}
    if (flags["phase"] or flags["limit"]) and any(target.name for target in targets):
        raise Misuse("--phase and --limit choose from a list. Leave them out, or leave out the names.")
    if flags["as_events"] and not (flags["watch"] and form in ("json", "yaml")):
        raise Misuse("--output-watch-events needs -w, and -o json or -o yaml.")
    if flags["no_headers"] and form in ("json", "yaml"):
        raise Misuse("--no-headers is only for a table.")
    if flags["watch"]:
        _watch(session, targets, filters, form, flags)
        return
    groups: dict[Target, list[Object]] = {}
    for target in targets:
        found = _read(session, target, filters, flags["limit"], missing_ok=flags["missing_ok"])
        groups.setdefault(Target(target.kind), []).extend(found)
    objects = list(chain.from_iterable(groups.values()))
    if form in ("json", "yaml"):
        is_single = len(targets) == 1 and targets[0].name and not selection.files
        for data in objects if is_single else [{"apiVersion": API_VERSION, "kind": "List", "items": objects}]:
            output.out(output.as_data(data, form))
    elif form == "name":
        for obj in objects:
            output.out(str(session.target_of(obj)))
    elif objects:
        blocks = []
        for listed, rows in groups.items():
            table = _table(session, listed, rows, form)
            headings = [] if flags["no_headers"] else [table.heading]
            if headings and len(groups) > 1:
                headings.insert(0, f"{listed.kind.plural}:")
            blocks += ["\n".join([*headings, *map(table.line, rows)])] if rows else []
        output.out("\n\n".join(blocks))
    elif not flags["missing_ok"]:
        output.note(f"No {' or '.join(listed.kind.plural for listed in groups)} found.")


def _read(
    session: Session, target: Target, filters: dict[str, Any], limit: int | None = None, *, missing_ok: bool = False
) -> list[Object]:
    try:
        if target.name:
            return [session.read(target)]
        most = limit or (DEFAULT_RECORDS if target.kind.is_record else None)
        found = list(islice(session.items(target, **filters), most and most + 1))
    except Failure as failure:
        if missing_ok and failure.code == Exit.NOT_FOUND:
            return []
        raise
    if most and len(found) > most and not limit:
        output.note(f"These are the first {most}. --limit shows more.")
    return found[:most]


def _table(
    session: Session, target: Target, rows: list[Object], form: str | None, *, is_growing: bool = False
) -> Table:
    above = session.kind(target.kind.parent_plural).word.upper() if target.kind.parent_plural else ""
    return Table(rows, above, is_wide=form == "wide", is_growing=is_growing)


def _watch(
    session: Session, targets: list[Target], filters: dict[str, Any], form: str | None, flags: dict[str, Any]
) -> None:
    target, *others = targets
    kind = target.kind
    if others or flags["limit"] or kind.is_record:
        raise Misuse("-w follows one kind or one object, with no --limit. Records, such as events, have no watch.")
    if kind.parent_plural and not (target.parent or kind.lists_across_parents):
        raise Misuse(f"To watch {kind.plural}, name their {session.kind(kind.parent_plural).word} with -n.")
    if target.name and not flags["missing_ok"]:
        session.read(target)
    table, shown = None, dict[str, Any]()
    for batch in watching.changes(session, target, filters):
        if table is None:
            table = _table(session, target, [obj for _, obj in batch], form, is_growing=True)
            if form in (None, "wide") and not flags["no_headers"]:
                output.out(table.heading)
        for type, last in batch:
            obj = last | {"status": {"phase": "Deleted"}} if type == "DELETED" else last
            if form in ("json", "yaml"):
                data = {"type": type, "object": last} if flags["as_events"] else obj
                output.out(("---\n" if form == "yaml" else "") + output.as_data(data, form))
            elif form == "name":
                output.out(str(session.target_of(obj)))
            elif shown.get(obj["metadata"]["uid"]) != table.state(obj):
                shown[obj["metadata"]["uid"]] = table.state(obj)
                output.out(table.line(obj))


@click.command()
@options.selection
@options.with_session
def describe(session: Session, **flags: Any) -> None:
    """Show objects at length, with their conditions and latest events."""
    selection = options.selection_in(flags)
    filters = {"labelSelector": selection.selector}
    objects = [obj for target in selection.targets(session) for obj in _read(session, target, filters)]
    if not objects:
        output.note("None found.")
    for index, obj in enumerate(objects):
        query = {"kind": obj["kind"], "name": obj["metadata"]["name"], "limit": 10 * MAX_EVENTS}
        events = session.connection.get("events/", query)["items"]
        own = [event for event in events if event["spec"]["involvedObject"]["uid"] == obj["metadata"].get("uid")]
        output.out(("\n" if index else "") + tables.describe(obj, own[:MAX_EVENTS][::-1]))


@click.command()
@options.names
@options.with_session
def export(session: Session, **flags: Any) -> None:
    """Print a whole tenant, or objects with their parts, as YAML that can be applied again. Status and secrets are
    left out."""
    words = flags["words"] or ("tenant", session.discovery["tenantID"])
    texts = []
    for target in Selection(words, flags["parent"]).targets(session):
        refuse_record(target)
        for each in [target] if target.name else map(session.target_of, session.items(target)):
            texts.append(session.read(each, "export", parts=True))
    sys.stdout.buffer.write(b"---\n".join(texts))


@click.command()
@options.names
@options.flag("-f", "--follow", help="keep running, and print each new line")
@click.option("--tail", type=click.IntRange(0), metavar="N", help="start with only this many of the last lines")
@options.with_session
def logs(session: Session, follow: bool, tail: int | None, **flags: Any) -> None:
    """Print the log of a cluster, or the lines about one of its nodes or other parts. A bare name is a cluster's."""
    target = _cluster_by_default(session, flags)
    owner, source = target, ""
    if "log" not in target.kind.actions:
        if not (target.parent and "log" in session.kind(target.kind.parent_plural).actions):
            raise Misuse(f"{target} has no log. `describe` shows its events.")
        session.read(target)
        owner, source = Target(session.kind(target.kind.parent_plural), target.parent, "", target.tenant), target.name
    seen = session.read(owner, "log")["items"]
    first = [line for line in seen if source in ("", line["node"])]
    lines: Iterable[Object] = first if tail is None else first[max(0, len(first) - tail) :]
    for line in chain(lines, watching.log_lines(session, owner, seen) if follow else ()):
        if source in ("", line["node"]):
            output.out(
                " ".join(filter(None, (line["time"], line["node"], "error:" if line["error"] else "", line["text"])))
            )


@click.command()
@options.names
@click.option("--days", type=click.IntRange(1), metavar="N", help="how long it is valid")
@options.flag("--proxy", help="for a cluster: go through the console, with the rights that you have there")
@options.output_file
@options.with_session
def kubeconfig(session: Session, days: int | None, proxy: bool, output_file: str | None, **flags: Any) -> None:
    """Issue a kubeconfig for a cluster or a namespace, and print it. A bare name is a cluster's."""
    target = _cluster_by_default(session, flags)
    action = target.kind.actions.get("kubeconfig") or target.kind.actions.get("certificate")
    if not action or (proxy and target.kind.plural != "clusters"):
        raise Misuse("Name a cluster." if proxy else "Name a cluster or a namespace.")
    session.announce()
    if proxy:
        body = {"spec": {"clusterName": target.name, "ttlDays": days}}
        answer = session.connection.send("POST", "kubectltokens/", {"tenant": target.tenant}, body)["status"]
    else:
        answer = session.act(target, action, {"validDays": days} if days else {})
    if answer.get("message"):
        output.note(answer["message"])
    if output_file:
        write_private(Path(output_file), answer["kubeconfig"].encode())
        output.note(f"Wrote {output_file}, which is valid until {answer['expiresAt']}.")
    else:
        output.out(answer["kubeconfig"].removesuffix("\n"))


def _cluster_by_default(session: Session, flags: dict[str, Any]) -> Target:
    words = flags["words"]
    return Selection(["cluster", *words] if len(words) == 1 and "/" not in words[0] else words, flags["parent"]).one(
        session
    )


@click.command()
@options.with_session
def kinds(session: Session) -> None:
    """List the console's kinds, and the actions of each."""
    rows = [
        (kind.plural, kind.name, kind.parent_plural, ", ".join(sorted(kind.actions.keys() - {"export"})))
        for kind in session.kinds
    ]
    output.out(output.table([("NAME", "KIND", "IN", "ACTIONS"), *sorted(rows)]))


COMMANDS = [get, describe, export, logs, kubeconfig, kinds]
