"""Applies a whole file in one transaction, or reports everything that is wrong with it."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction

from clusters.models import Cluster
from clusters.templating import applying as templating
from console.core import kinds
from console.core.db import batching, locks
from console.core.models import Resource, Tenant, Token, User
from console.core.resource import writes
from console.core.values.problems import MAX_PROBLEMS, Invalid, Problem, Unavailable, capped, no_such
from nodes.engine.upgrade.actions import approval_notice
from nodes.models import CloudCredential, Node
from nodes.releases import sources
from nodes.templates import rotation
from tenancy.models import Platform

from .documents import Document, FileReader, Options, Position, Report, new_manifest
from .order import sort_documents
from .readers import detect
from .sets import pruning
from .sets.consent import Consent
from .sets.members import NamedSet
from .sets.template_pools import TemplatePools
from .writer import Applied, Refused, Writer

MAX_PASSES = 6
MAX_DIAGNOSIS_ATTEMPTS = 4
#: Each password takes a quarter of a second to hash, while the tenant's other writes wait.
MAX_PASSWORDS = 100


@dataclass
class Result:
    #: In the order of the file. Empty if there are errors.
    items: list[Applied] = field(default_factory=list)
    #: None unless pruning was asked for.
    pruned: list[pruning.Pruned] | None = None
    #: The pools and add-ons that templates gave the file's clusters. Empty unless it is saved.
    template_parts: list[Resource] = field(default_factory=list)
    report: Report = field(default_factory=Report)
    #: The HTTP status to answer with if there are errors.
    status: int = 400
    is_saved: bool = False


def apply(
    actor: User,
    content: bytes,
    options: Options,
    approve: Callable[[Result], bool] | None = None,
    read: FileReader = detect.read,
) -> Result:
    """Reads and writes a file. If `approve` is given, the transaction commits only if it accepts the result."""
    result = Result()
    report, options = result.report, replace(options, actor=actor)
    try:
        _check_set_options(options)
        documents = list(_documents_to_write(actor, read(content, options, report), options, report))
        report.errors += _check_rotations(actor, options.tenant, documents)
    except Invalid as invalid:
        report.errors += invalid.problems
    else:
        try:
            _write_in_transaction(actor, documents, options, result, approve)
        except Unavailable as refusal:
            report.errors = [Problem("", str(refusal))]
            result.status = 503
        except Invalid as invalid:
            report.errors += invalid.problems
            result.status = invalid.status if isinstance(invalid, Refused) else 400
    if report.errors:
        result.items = []
    report.errors, report.warnings = _unique_by_line(report.errors), _unique_by_line(report.warnings)
    return result


def _check_set_options(options: Options) -> None:
    if (options.prune or options.adopt) and not options.set_name:
        raise Invalid(Problem("set", "Pruning and adopting need the name of a set."))
    for name, value in (("allowDelete", options.allow_delete), ("pruneDigest", options.prune_digest)):
        if value and not options.prune:
            raise Invalid(Problem(name, "This is only for pruning. Leave it out."))


def _documents_to_write(actor: User, documents: list[Document], options: Options, report: Report) -> Iterator[Document]:
    """Drops duplicates and the nodes that Moorage creates itself, and adds the tenant of a new platform."""
    if sum(bool(document.text("spec", "password")) for document in documents) > MAX_PASSWORDS:
        raise Invalid(Problem("", f"The file holds more than {MAX_PASSWORDS} passwords."))
    by_identity: dict[tuple[object, ...], Document] = {}
    new_tenants = {document.name for document in documents if document.model is Tenant}
    for document in documents:
        tenant = document.tenant_name or options.tenant or actor.tenant.name
        first = by_identity.setdefault((document.model, tenant, document.parent_name, document.name), document)
        if first is not document:
            message = f"The {document.model.noun()} '{document.name[:80]}' is also on line {first.source.line}."
            report.errors.append(document.locate(Problem("metadata.name", message)))
            continue
        if document.model is Node and _is_missing_managed_node(document, actor, tenant):
            message = "This node is left out: it comes from its pool, or from its cluster."
            report.warnings.append(document.locate(Problem("metadata.name", message)))
            continue
        if document.model is Platform and actor.is_superuser and tenant not in new_tenants:  # as the API's POST does
            new_tenants.add(tenant)
            if not Tenant.objects.filter(name=tenant).exists():
                position = Position("spec.tenantID", document.source.line_of("spec.tenantID"))
                yield Document(
                    Tenant, new_manifest({"name": tenant}, {}), document.source, {"": position}, is_implied=True
                )
        yield document


def _is_missing_managed_node(node: Document, actor: User, tenant: str) -> bool:
    if not (node.text("spec", "nodePoolName") or node.text("spec", "imported").lower() == "true"):
        return False
    nodes = Node.objects.for_user(actor)
    return not nodes.filter(tenant__name=tenant, cluster__name=node.parent_name, name=node.name).exists()


def _write_in_transaction(
    actor: User, documents: list[Document], options: Options, result: Result, approve: Callable[[Result], bool] | None
) -> None:
    named_set = NamedSet(actor, options) if options.set_name else None
    with transaction.atomic(), ExitStack() as tenant_locks:
        tenant_names = {options.tenant or actor.tenant.name, *(document.tenant_name for document in documents)}
        if named_set and options.prune:
            tenant_names |= named_set.tenant_names()
        for tenant in Tenant.objects.for_user(actor).filter(name__in=tenant_names).order_by("pk"):
            tenant_locks.enter_context(locks.tenant(tenant.pk, for_dry_run=options.dry_run))
        _require_same_rights(actor)
        members = named_set.members() if named_set else []
        pools = TemplatePools(actor, documents if options.prune else ())
        _write_all(Writer(actor, options.tenant, documents), documents, result)
        if named_set and not result.report.errors:
            named_set.record(dict(zip(documents, result.items, strict=True)), result.report)
        if options.prune and not result.report.errors:
            result.pruned = _prune(actor, members, [item.obj for item in result.items], pools, options)
        if not result.report.errors:
            for document, item in zip(documents, result.items, strict=True):
                result.report.warnings += _warnings(document, item.obj)
        result.is_saved = not (result.report.errors or options.dry_run) and (approve is None or approve(result))
        if result.is_saved:
            result.template_parts = list(_template_parts(actor, (item.obj for item in result.items)))
        transaction.set_rollback(not result.is_saved)


def _template_parts(actor: User, objects: Iterable[Resource]) -> Iterator[Resource]:
    for cluster in objects:
        if isinstance(cluster, Cluster) and cluster.template_id and not cluster.deleted_at:
            given = templating.rendered(cluster)
            for key, plural in templating.PARTS.items():
                visible: Any = kinds.by_plural()[plural].model.objects.for_user(actor).for_display()
                yield from visible.filter(cluster=cluster, name__in=given[key], deleted_at=None)


def _prune(
    actor: User, members: list[Resource], kept: list[Resource], pools: TemplatePools, options: Options
) -> list[pruning.Pruned]:
    if not kept:
        raise Invalid(Problem("prune", "The file holds no object to apply, so all of the set would be pruned."))
    consent = Consent(options.allow_delete.split(",") if options.allow_delete else ())
    dropped = pools.dropped(consent)
    pruned = dropped + pruning.Pruning(actor, members, [*kept, *(each.obj for each in dropped)], consent).run()
    if options.prune_digest not in ("", pruning.digest(pruned)):
        raise Refused(Problem("pruneDigest", "What would be pruned has changed since it was listed."), status=409)
    return pruned


def _require_same_rights(actor: User) -> None:
    """Reading a file and waiting for the lock take long enough for access to be revoked meanwhile."""
    is_same = User.objects.filter(pk=actor.pk, is_active=True, generation=actor.generation).exists()
    if not is_same or (actor.limits.token_uid and not Token.objects.filter(pk=actor.limits.token_uid).exists()):
        raise Unavailable("Your access changed while this waited. Nothing was saved.")


def _write_all(writer: Writer, documents: list[Document], result: Result) -> None:
    ordered = sort_documents(documents)
    written = _write_in_passes(writer, ordered)
    report = result.report
    statuses: set[int] = set()
    consequences: set[str] = set()  # the messages that only say that a refused object is missing
    for document in ordered:
        if document not in written and len(report.errors) <= MAX_PROBLEMS:
            problems, status, applied = _diagnose(writer, document)
            if own_problems := [problem for problem in problems if problem.message not in consequences]:
                report.errors += map(document.locate, own_problems)
                statuses.add(status)
            consequences.add(no_such(document.model.noun(), document.name))
            if applied:
                written[document] = applied
        if document in written:
            report.errors += document.errors_after_save(written[document].obj)
    if report.errors:
        result.status = statuses.pop() if len(statuses) == 1 else 400
        return
    result.items = [written[document] for document in documents]


def _write_in_passes(writer: Writer, pending: list[Document]) -> dict[Document, Applied]:
    """Retries refused documents in reverse order, since a quota can be lowered only after the quotas below it."""
    written = {}
    for _ in range(MAX_PASSES):
        with batching.batch():
            for document in pending:
                with suppress(Refused):
                    written[document] = writer.write(document)
        writer.existing.clear()
        refused = [document for document in pending if document not in written]
        if len(refused) in (0, len(pending)):
            break
        pending = refused[::-1]
    return written


def _warnings(document: Document, obj: Resource) -> Iterator[Problem]:
    yield from document.warnings_after_save(obj)
    if isinstance(obj, Cluster):  # a disruptive change reaches no host until somebody approves its plan
        notice = approval_notice(obj, has_given_digest=bool(document.text("spec", "approvedPlan")))
        if notice:
            yield document.locate(Problem("metadata.name", notice))
        if obj.uses_engine and (warning := sources.support_warning(obj)):
            yield document.locate(Problem("spec.kubernetesVersion", warning))


def _diagnose(writer: Writer, document: Document) -> tuple[list[Problem], int, Applied | None]:
    """Writes a refused document again without its faulty fields, so that later checks report their errors too.

    Returns the problems, the HTTP status of the first refusal, and the result if a reduced document was accepted.
    """
    problems: list[Problem] = []
    status = 400
    reduced = copy.copy(document)
    reduced.data = copy.deepcopy(document.data)
    for _ in range(MAX_DIAGNOSIS_ATTEMPTS):
        try:
            return problems, status, writer.write(reduced)
        except Refused as refused:
            if problems:
                new = [problem for problem in refused.problems if _is_independent(problem, problems, reduced.data)]
            else:
                new, status = refused.problems, refused.status
            problems += new
            removed = [_remove(reduced.data, problem.field) for problem in new if problem.field.startswith("spec.")]
            if not any(removed):
                break
    return problems, status, None


def _is_independent(problem: Problem, earlier: Sequence[Problem], data: dict[str, Any]) -> bool:
    """Returns False for a problem that only follows from removing the fields of earlier ones."""
    is_related = any(f"{other.field}.".startswith(f"{problem.field}.") for other in earlier)
    return not is_related and _remove(copy.deepcopy(data), problem.field)


def _remove(data: Any, path: str) -> bool:
    """Removes the value at a dotted path, and returns whether it was there. A list keeps its indexes."""
    if not isinstance(data, list | dict):
        return False
    for key in range(len(data)) if isinstance(data, list) else data:
        if str(key).lower() == path.lower():
            data[key] = None
            if isinstance(data, dict):
                del data[key]
            return True
        if path.lower().startswith(f"{key}.".lower()):
            return _remove(data[key], path[len(str(key)) + 1 :])
    return False


def _unique_by_line(problems: list[Problem]) -> list[Problem]:
    return capped(sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0))


def _check_rotations(actor: User, tenant_name: str, documents: Iterable[Document]) -> Iterator[Problem]:
    """Checks rotated credentials with their providers. That is slow, so it runs before the tenant's lock is taken."""
    in_use = CloudCredential.objects.for_user(actor, "change").filter(nodes__template_snapshot__isnull=False)
    credentials = [document for document in documents if document.model is CloudCredential]
    names = set(in_use.values_list("name", flat=True)) if credentials else set()
    for document in credentials:
        if document.name not in names:
            continue
        try:
            with writes.dry_run():
                applied = Writer(actor, tenant_name, [document]).write(document)
        except Refused:  # the real write reports this
            continue
        if applied.action == "update" and isinstance(applied.obj, CloudCredential):
            refusal = rotation.why_refused(applied.obj)
            if refusal:
                yield document.locate(Problem("spec.config", refusal))
