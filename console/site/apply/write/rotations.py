"""Checks with the providers the credentials that a file rotates. It runs before the tenant's lock is taken."""

from collections.abc import Iterable, Iterator

from console.core.models import User
from console.core.resource import writes
from console.core.values.problems import Problem
from console.site.apply.documents import Document
from nodes.models import CloudCredential
from nodes.templates import rotation

from .document import Refused, Writer


def check(actor: User, tenant_name: str, documents: Iterable[Document]) -> Iterator[Problem]:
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
            refusal = rotation.refusal(applied.obj)
            if refusal:
                yield document.locate(Problem("spec.config", refusal))
