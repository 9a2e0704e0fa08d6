"""The commands that apply files, delete objects, and wait for the result."""

from typing import TYPE_CHECKING, Any

import click

from console.client import deleting, output
from console.client.errors import DRIFT, Exit, Misuse
from console.client.session import Session
from console.client.waiting import Goal, Waiter
from console.core.values.problems import suggestion

from . import options

if TYPE_CHECKING:
    from console.client.applying import Applier

file_options = options.combined(
    options.files("a YAML or JSON file, a folder of them, or - for standard input; may be repeated", required=True),
    options.text("--set", metavar="NAME", help="the named set that new objects belong to"),
    options.flag("--prune", help="delete the set's objects that the files no longer have"),
    options.flag("--adopt", help="the set also takes the files' objects that it did not make"),
    options.text(
        "--allow-delete",
        multiple=True,
        metavar="KIND[/NAME]",
        help="let --prune delete this, though it is protected; may be repeated",
    ),
    options.text("--name", help="the name for the cluster in a cluster.yml or kubeconfig"),
    options.text(
        "--kubernetes-version", metavar="VERSION", help="use this version instead of the one in a cluster.yml"
    ),
    options.text(
        "--ssh-credential", metavar="NAME", help="the stored SSH key for the hosts of a cluster.yml or a site"
    ),
    options.text("--kubeconfig-context", metavar="NAME", help="the context to import from a kubeconfig"),
)


def parameters_of(flags: dict[str, Any]) -> dict[str, Any]:
    """Turns the flags that choose what an apply does into the parameters of `apply/`."""
    return {
        **{name: flags[name] for name in ("set", "prune", "adopt", "name")},
        "allowDelete": ",".join(flags["allow_delete"] or ()),
        "kubernetesVersion": flags["kubernetes_version"],
        "sshCredential": flags["ssh_credential"],
        "context": flags["kubeconfig_context"],
    }


def seconds_for_apply(timeout: str | None, *, wait: bool, dry_run: bool) -> float:
    if wait and dry_run:
        raise Misuse("A dry run leaves nothing to wait for. Give --wait or --dry-run.")
    return options.seconds_to_wait(timeout, waits=wait)


def _applier(session: Session, flags: dict[str, Any], *, with_diff: bool) -> "Applier":
    from console.client.applying import Applier
    from console.client.files import Files

    parameters = parameters_of(flags) | {"tenant": session.tenant, "diff": with_diff}
    return Applier(
        Files(flags["files"]), parameters, lambda query, file: session.connection.send("POST", "apply/", query, file)
    )


@click.command()
@file_options
@options.flag("--dry-run", help="report what would happen, and save nothing")
@options.flag("--diff", "with_diff", help="show each change as a diff")
@options.flag("--wait", help="wait until the objects are ready, and the pruned ones are gone")
@options.timeout()
@options.output_format("yaml", "json", "name")
@options.with_session
def apply(session: Session, dry_run: bool, with_diff: bool, wait: bool, form: str | None, **flags: Any) -> None:
    """Create or update the objects in files of manifests, an RKE cluster.yml or a kubeconfig, all or nothing."""
    seconds = seconds_for_apply(flags["timeout"], wait=wait, dry_run=dry_run)
    if with_diff and form == "name":
        raise Misuse("-o name has no place for a diff.")
    applier = _applier(session, flags, with_diff=with_diff)
    session.announce()
    answer = applier.preview() if dry_run else applier.apply()
    if form == "name":
        for item in answer["items"]:
            output.out(str(session.target_of(item["object"])))
    elif form:
        output.out(output.as_data(applier.masked(answer), form))
    else:
        applier.show(answer, is_saved=not dry_run)
    if wait:
        applier.wait(answer, Waiter.remote(session, seconds), session.target_of)


@click.command()
@file_options
@options.with_session
def diff(session: Session, **flags: Any) -> int:
    """Show what `apply` would change. It exits with 0 if that is nothing, with 1 if it is something, and with more on
    any trouble."""
    from console.client.applying import changes_in

    applier = _applier(session, flags, with_diff=True)
    session.announce()
    answer = applier.preview()
    applier.show(answer, is_saved=False, only_changes=True)
    return DRIFT if changes_in(answer) else 0


@click.command()
@options.selection
@options.take_all
@options.flag("--dry-run", help="check that it is allowed, and delete nothing")
@options.flag("--force", help="give up on a deletion that is stuck, and list what stays behind")
@options.flag("--ignore-not-found", "missing_ok", help="count an object that does not exist as deleted")
@click.option("--wait/--no-wait", default=True, help="whether to wait until they are gone (default: wait)")
@options.timeout()
@options.with_session
def delete(session: Session, dry_run: bool, force: bool, missing_ok: bool, wait: bool, **flags: Any) -> None:
    """Delete objects with all that is in them, and wait until they are gone. It does not ask first."""
    seconds = options.seconds_to_wait(flags["timeout"], waits=wait)
    targets = options.selection_in(flags).objects(session, take_all=flags["take_all"])
    session.announce()
    if not targets:
        output.note("None found.")
    waiter = Waiter.remote(session, seconds) if wait else None
    deleting.delete(session, targets, waiter, dry_run=dry_run, force=force, missing_ok=missing_ok)


@click.command()
@options.selection
@options.take_all
@options.text(
    *("--for", "wanted"),
    default="ready",
    metavar="GOAL",
    help="ready (the default), delete, phase=PHASE or condition=TYPE[=STATUS]",
)
@options.timeout()
@options.with_session
def wait(session: Session, wanted: str, **flags: Any) -> int:
    """Wait until objects are ready, or reach another goal. It fails early if one of them fails or is deleted."""
    goal, seconds = Goal.parse(wanted), options.seconds_to_wait(flags["timeout"])
    phases = session.discovery["phases"]
    if goal.type == "phase" and goal.name not in map(str.lower, phases):
        raise Misuse(f"There is no such phase.{suggestion(goal.name, phases)}")
    targets = options.selection_in(flags).objects(session, take_all=flags["take_all"])
    if not targets and goal.type != "delete":
        output.note("None found, so there is nothing to wait for.")
        return Exit.NOT_FOUND
    Waiter.remote(session, seconds).until(targets, goal)
    for target in targets:
        output.out(f"{target} " + {"ready": "is ready", "delete": "is gone"}.get(goal.type, f"has {wanted}"))
    return 0


COMMANDS = [apply, diff, delete, wait]
