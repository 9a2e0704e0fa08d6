"""Applies all of a file in one transaction, or says all that is wrong with it."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from console.core.db import locks
from console.core.models import Tenant, Token, User
from console.core.values.problems import MAX_PROBLEMS, Invalid, Problem, Unavailable, capped, no_such
from nodes.models import Node
from tenancy.models import Platform

from .documents import Document, FileReader, Notes, Options, Place
from .readers import detect
from .write import order, rotations, waiting
from .write.document import Applied, Refused, Writer

MAX_PASSES, MAX_RETRIES = 6, 4
#: Each takes a quarter of a second to hash, while the tenant's other writes wait.
MAX_PASSWORDS = 100


@dataclass
class Result:
    #: In the order of the file. Empty if there are errors.
    items: list[Applied] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    #: The HTTP status that says why it was refused.
    status: int = 400
    is_saved: bool = False


def apply(
    actor: User,
    content: bytes,
    options: Options,
    approve: Callable[[Result], bool] | None = None,
    read: FileReader = detect.read,
) -> Result:
    """With `approve`, it is kept only if that agrees with how it came out."""
    result = Result()
    notes = result.notes
    try:
        documents = list(_admitted(actor, read(content, options, notes), options, notes))
        notes.errors += rotations.refusals(actor, options.tenant, documents)
    except Invalid as invalid:
        notes.errors += invalid.problems
    else:
        try:
            _transact(actor, documents, options, result, approve)
        except Unavailable as refusal:
            notes.errors, result.status = [Problem("", str(refusal))], 503
    notes.errors, notes.warnings = _for_reading(notes.errors), _for_reading(notes.warnings)
    return result


def _transact(
    actor: User, documents: list[Document], options: Options, result: Result, approve: Callable[[Result], bool] | None
) -> None:
    with transaction.atomic(), ExitStack() as held:
        named = {options.tenant or actor.tenant.name, *(each.tenant_name for each in documents)}
        for tenant in Tenant.objects.for_user(actor).filter(name__in=named).order_by("pk"):
            held.enter_context(locks.tenant(tenant.pk, for_dry_run=options.dry_run))
        _require_same_rights(actor)
        _write_all(Writer(actor, options.tenant, documents), documents, result)
        result.is_saved = not (result.notes.errors or options.dry_run) and (approve is None or approve(result))
        transaction.set_rollback(not result.is_saved)


def _require_same_rights(actor: User) -> None:
    """Reading a file and waiting for the lock take long enough for access to be taken away meanwhile."""
    is_same = User.objects.filter(pk=actor.pk, is_active=True, generation=actor.generation).exists()
    if not is_same or (actor.limits.token_uid and not Token.objects.filter(pk=actor.limits.token_uid).exists()):
        raise Unavailable("Your access changed while this waited. Nothing was saved.")


def _admitted(actor: User, documents: list[Document], options: Options, notes: Notes) -> Iterator[Document]:
    if sum(bool(each.stated("spec", "password")) for each in documents) > MAX_PASSWORDS:
        raise Invalid(Problem("", f"The file holds more than {MAX_PASSWORDS} passwords."))
    seen: dict[tuple[object, ...], Document] = {}
    new_tenants = {each.name for each in documents if each.model is Tenant}
    for document in documents:
        tenant = document.tenant_name or options.tenant or actor.tenant.name
        is_mirror = document.stated("spec", "nodePoolName") or document.stated("spec", "imported").lower() == "true"
        first = seen.setdefault((document.model, tenant, document.parent_name, document.name), document)
        if first is not document:
            message = f"The {document.model.noun()} '{document.name[:80]}' is also on line {first.source.line}."
            notes.errors.append(document.locate(Problem("metadata.name", message)))
            continue
        if document.model is Node and is_mirror and not _exists(document, actor, tenant):
            message = "This node is left out: it comes from its pool, or from its cluster."
            notes.warnings.append(document.locate(Problem("metadata.name", message)))
            continue
        if document.model is Platform and actor.is_superuser and tenant not in new_tenants:  # as POST does
            new_tenants.add(tenant)
            if not Tenant.objects.filter(name=tenant).exists():
                place = Place("spec.tenantID", document.source.line_of("spec.tenantID"))
                yield Document(Tenant, {"metadata": {"name": tenant}, "spec": {}}, document.source, {"": place})
        yield document


def _exists(node: Document, actor: User, tenant: str) -> bool:
    return (
        Node.objects.for_user(actor)
        .filter(tenant__name=tenant, cluster__name=node.parent_name, name=node.name)
        .exists()
    )


def _write_all(writer: Writer, documents: list[Document], result: Result) -> None:
    """What fails is tried again from the other end, since a limit comes down only after those below it."""
    done: dict[Document, Applied] = {}
    pending = in_order = order.arranged(documents)
    for _ in range(MAX_PASSES):
        for document in pending:
            with suppress(Refused), transaction.atomic():
                done[document] = writer.write(document)
        writer.existing.forget()
        failed = [each for each in pending if each not in done]
        if len(failed) in (0, len(pending)):
            break
        pending = failed[::-1]
    notes, statuses, missing = result.notes, set[int](), set[str]()
    for document in in_order:
        if document not in done and len(notes.errors) <= MAX_PROBLEMS:
            problems, status, applied = _diagnose(writer, document)
            # That something is missing follows from its own error.
            if own := [each for each in problems if each.message not in missing]:
                notes.errors += map(document.locate, own)
                statuses.add(status)
            missing.add(no_such(document.model.noun(), document.name))
            if applied:
                done[document] = applied
        if document in done:
            notes.errors += document.review(done[document].obj)
    if notes.errors:
        result.status = statuses.pop() if len(statuses) == 1 else 400
    else:
        notes.warnings += (remark for each in documents for remark in each.remarks(done[each].obj))
        notes.warnings += (warning for each in documents for warning in waiting.warnings(each, done[each].obj))
        result.items = [done[each] for each in documents]


def _diagnose(writer: Writer, document: Document) -> tuple[list[Problem], int, Applied | None]:
    """It is written without what is at fault, so that later checks of it and of its parts have their say too."""
    found: list[Problem] = []
    status, trial = 400, copy.copy(document)
    trial.data = copy.deepcopy(document.data)
    for _ in range(MAX_RETRIES):
        try:
            with transaction.atomic():
                return found, status, writer.write(trial)
        except Refused as refused:
            fresh = [each for each in refused.problems if not found or _is_news(each, found, trial.data)]
            status = status if found else refused.status
            found += fresh
            if not [each for each in fresh if each.field.startswith("spec.") and _remove(trial.data, each.field)]:
                break
    return found, status, None


def _is_news(problem: Problem, found: Sequence[Problem], data: dict[str, Any]) -> bool:
    """Not if it only follows from what was taken out."""
    is_related = any(f"{each.field}.".startswith(f"{problem.field}.") for each in found)
    return not is_related and _remove(copy.deepcopy(data), problem.field)


def _remove(data: Any, path: str) -> bool:
    keys: Any = range(len(data)) if isinstance(data, list) else data if isinstance(data, dict) else ()
    for key in keys:
        if str(key).lower() == path.lower():
            data[key] = None
            if isinstance(data, dict):
                del data[key]
            return True
        if path.lower().startswith(f"{key}.".lower()):
            return _remove(data[key], path[len(str(key)) + 1 :])
    return False


def _for_reading(problems: list[Problem]) -> list[Problem]:
    return capped(sorted(dict.fromkeys(problems), key=lambda each: each.line or 0))
