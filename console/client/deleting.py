"""Deletes several objects in an order in which none is still in use."""

from collections.abc import Sequence
from itertools import groupby

from . import output
from .errors import Exit, Failure
from .session import Session, Target
from .waiting import Goal, Waiter


def delete(
    session: Session, targets: Sequence[Target], waiter: Waiter | None, *, dry_run: bool, force: bool, missing_ok: bool
) -> None:
    """Reads them all first, so that a misspelt name deletes nothing. Each kind is gone before the next begins."""
    found = [each for target in targets if (each := _identified(session, target, missing_ok=missing_ok))]
    owners = {(target.kind.plural, target.tenant, target.name) for target in found}
    parts = [each for each in found if not force and (each.kind.parent_plural, each.tenant, each.parent) in owners]
    ordered = sorted((each for each in found if each not in parts), key=lambda each: -session.kinds.index(each.kind))
    for _, of_one_kind in groupby(ordered, key=lambda target: target.kind):
        group = list(of_one_kind)
        for target in group:
            state = _delete_one(session, target, dry_run=dry_run, force=force)
            output.out(f"{target} {state}")
            for part in parts:
                if (part.kind.parent_plural, part.tenant, part.parent) == (
                    target.kind.plural,
                    target.tenant,
                    target.name,
                ):
                    output.out(f"{part} {state}")
        if waiter and not dry_run:
            waiter.until(group, Goal("delete"))


def _identified(session: Session, target: Target, *, missing_ok: bool) -> Target | None:
    try:
        return target if target.uid else session.target_of(session.read(target))
    except Failure as failure:
        if missing_ok and failure.code == Exit.NOT_FOUND:
            return None
        raise


def _delete_one(session: Session, target: Target, *, dry_run: bool, force: bool) -> str:
    query = {"tenant": target.tenant, "uid": target.uid, "dryRun": dry_run, "force": force}
    try:
        answer = session.connection.send("DELETE", target.route(), query) or {}
    except Failure as failure:
        if failure.code != Exit.NOT_FOUND:  # it may have gone with an earlier one, as a sub-project does
            raise
        answer = {}
    for leftover in answer.get("leftovers", ()):
        output.note(f"Left behind: {leftover}")
    return "would be deleted" if dry_run else "deleted"
