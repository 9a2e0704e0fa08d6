"""Writes one document, through the same serializer and write path as the API."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.utils import timezone
from rest_framework.exceptions import ValidationError

from console.core.api.errors import flatten
from console.core.api.serializers import API_VERSION, as_typed
from console.core.db.locks import LongTransaction
from console.core.models import Resource, Token, User
from console.core.models.preconditions import Preconditions
from console.core.values.problems import Conflict, Invalid, Problem, capped
from console.site.apply.documents import Document, new_serializer

from . import spelling
from .existing import Existing, Siblings

Action = Literal["create", "update", "unchanged"]


class Refused(Invalid):
    def __init__(self, *problems: Problem, status: int = 400) -> None:
        super().__init__(*problems)
        self.status = status


@dataclass(frozen=True)
class Applied:
    action: Action
    obj: Resource
    #: As the API gives it, and, without its status, as it was.
    after: dict[str, Any]
    before: dict[str, Any] | None


class Writer:
    def __init__(self, actor: User, tenant_name: str, documents: Iterable[Document]) -> None:
        """The tenant is for what names none. It is empty for the actor's own."""
        self.actor, self.tenant_name, self.started = actor, tenant_name, timezone.now()
        self.existing = Existing(actor, tenant_name, documents)
        self._serializer = cache(new_serializer)
        self._transaction = LongTransaction()

    def write(self, document: Document) -> Applied:
        """Raises Refused, with paths as in the API."""
        self._transaction.check()
        try:
            return self._write(document)
        except ValidationError as error:
            raise Refused(*capped(flatten(error.detail))) from None
        except Invalid as invalid:
            raise Refused(*invalid.problems) from None
        except Http404 as missing:
            path = "spec.tenantID" if "no tenant" in str(missing) else "metadata.namespace"
            raise Refused(Problem(path, str(missing))) from None
        except (PermissionDenied, Conflict) as refusal:
            status = 409 if isinstance(refusal, Conflict) else 403
            raise Refused(Problem("metadata.name", str(refusal)), status=status) from None

    def _write(self, document: Document) -> Applied:
        if self.tenant_name and document.tenant_name not in ("", self.tenant_name):
            raise Invalid(
                Problem("spec.tenantID", f"This differs from the tenant that was chosen, {self.tenant_name}.")
            )
        siblings, serializer = self.existing.beside(document), self._serializer(document.model)
        current = siblings.by_name.get(document.name)
        document.consult(siblings.scope)
        stated = copy.deepcopy(document.wanted(current))
        uid, version = (stated["metadata"].pop(key, None) for key in ("uid", "resourceVersion"))
        if not stated["spec"].get("tenantID"):
            stated["spec"].pop("tenantID", None)
        # Of another console's or tool's object, neither the version nor what was filled in there says anything here.
        is_foreign = bool(uid) and (current is None or uid != str(current.uid))
        if is_foreign or document.source.text("apiVersion").lower() != API_VERSION:
            filled_in = serializer.read_only_fields.keys() - {"name"}  # which may stand for metadata.name
            stated["spec"] = {key: value for key, value in stated["spec"].items() if key not in filled_in}
        if current is None:
            obj = serializer.write(self.actor, _new(document, siblings), lambda new: stated)
            return Applied("create", obj, serializer.to_representation(obj), None)
        if problems := list(serializer.read_only_changes(current, stated)):
            raise Invalid(*problems)
        before = serializer.writable(current)
        wanted = spelling.overlaid(serializer, before, stated)
        is_same = as_typed(wanted) == as_typed(before)  # which takes no right to change it
        obj = current if is_same else serializer.write(self.actor, current, lambda locked: wanted)
        if current.created_at >= self.started:  # it came with another object of this file
            return Applied("create", obj, serializer.to_representation(obj), None)
        if obj.resource_version == current.resource_version:
            return Applied("unchanged", obj, serializer.to_representation(obj), before)
        if version and not is_foreign:
            Preconditions(version=version).check(current)
        return Applied("update", obj, serializer.to_representation(obj), before)


def _new(document: Document, siblings: Siblings) -> Resource:
    obj: Resource = siblings.new()
    if document.model is Token:
        raise Invalid(Problem("kind", "Tokens are made one at a time, since each is shown only once."))
    if not document.kind.can_create:
        raise Invalid(Problem("kind", f"Only Moorage makes {obj._meta.verbose_name_plural}."))
    return obj
