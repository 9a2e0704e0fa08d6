"""Writes one document through the same serializer and write path as the API."""

import copy
from collections import defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404
from django.utils import timezone
from rest_framework.exceptions import ValidationError

from console.core import kinds
from console.core.api.errors import flatten
from console.core.api.serializers import API_VERSION, ResourceSerializer, StrictSerializer, scalars_as_text
from console.core.db.locks import LongTransaction
from console.core.models import Resource, Token, User
from console.core.models.resource import Preconditions
from console.core.resource import writes
from console.core.resource.lookup import Scope
from console.core.values.problems import Conflict, Invalid, Problem, capped
from console.site.apply.documents import Document, new_serializer
from console.site.apply.naming import with_original_name

Key = tuple[type[Resource], str, str]


class Siblings:
    """The stored objects of one kind, in one tenant and under one parent, that the file names."""

    def __init__(self, scope: Scope, names: Iterable[str]) -> None:
        self.scope = scope
        self.by_name = scope.find(names)

    def new(self) -> Any:
        return self._creatable.new()

    @cached_property
    def _creatable(self) -> Scope:
        """Checks the right to create first, so that a missing right is reported before any invalid value."""
        writes.require_create(self.scope.user, self.scope.new())
        return self.scope


class Existing:
    """Looks up the stored objects that documents name, with one query for each kind and parent."""

    def __init__(self, actor: User, tenant_name: str, documents: Iterable[Document]) -> None:
        self.actor, self.tenant_name = actor, tenant_name
        self._names = defaultdict[Key, list[str]](list)
        self._cache: dict[Key, Siblings] = {}
        for document in documents:
            self._names[self._key(document)].append(document.name)

    def siblings_of(self, document: Document) -> Siblings:
        """Raises Http404 if the document's parent or tenant is missing."""
        key = self._key(document)
        if key not in self._cache:
            # Writing one kind can change another. For example, a platform changes its administrators' users.
            if next(iter(self._cache), key)[0] is not document.model:
                self.clear()
            self._cache[key] = Siblings(Scope(self.actor, *key), self._names[key])
        return self._cache[key]

    def clear(self) -> None:
        self._cache.clear()

    def _key(self, document: Document) -> Key:
        return document.model, document.tenant_name or self.tenant_name, document.parent_name


class Refused(Invalid):
    def __init__(self, *problems: Problem, status: int = 400) -> None:
        super().__init__(*problems)
        self.status = status


@dataclass(frozen=True)
class Applied:
    action: Literal["create", "update", "unchanged"]
    obj: Resource
    #: The object as the API returns it.
    after: dict[str, Any]
    #: Its writable fields before the write, or None if it is new.
    before: dict[str, Any] | None
    #: Whether another object of the file created it, as a cluster creates the pools of its template.
    is_incidental: bool = False


class Writer:
    def __init__(self, actor: User, tenant_name: str, documents: Iterable[Document]) -> None:
        """`tenant_name` is for documents that name no tenant. If it is empty, the actor's tenant is used."""
        self.actor, self.tenant_name = actor, tenant_name
        self.started = timezone.now()
        self.existing = Existing(actor, tenant_name, documents)
        self._serializer = cache(new_serializer)
        self._transaction = LongTransaction()

    def write(self, document: Document) -> Applied:
        """Raises Refused, whose problems have the API's field paths. Nothing of the document is then written."""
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
            message = f"This differs from the tenant that was chosen, {self.tenant_name}."
            raise Invalid(Problem("spec.tenantID", message))
        siblings = self.existing.siblings_of(document)
        serializer = self._serializer(document.model)
        current = siblings.by_name.get(document.name)
        document.prepare(siblings.scope)
        desired = copy.deepcopy(with_original_name(document.desired(current), document.original_name, current))
        uid, version = (desired["metadata"].pop(key, None) for key in ("uid", "resourceVersion"))
        if not desired["spec"].get("tenantID"):
            desired["spec"].pop("tenantID", None)
        # If the object comes from another console or tool, its version and its read-only fields mean nothing here.
        is_foreign = bool(uid) and (current is None or uid != str(current.uid))
        if is_foreign or document.source.text("apiVersion").lower() != API_VERSION:
            read_only = serializer.read_only_fields.keys() - {"name"}  # spec.name may stand for metadata.name
            desired["spec"] = {key: value for key, value in desired["spec"].items() if key not in read_only}
        if current is None:
            obj = serializer.write(self.actor, _new(document, siblings), lambda new: desired)
            return Applied("create", obj, serializer.to_representation(obj), None)
        if problems := list(serializer.read_only_changes(current, desired)):
            raise Invalid(*problems)
        before = serializer.writable(current)
        merged = _overlay(serializer, before, desired)
        is_same = scalars_as_text(merged) == scalars_as_text(before)  # then the user needs no right to change it
        is_incidental = current.created_at >= self.started  # it was created along with another object of this file
        expected = Preconditions(version="" if is_foreign or is_incidental else version or "")
        obj = current if is_same else self._update(serializer, current, merged, expected)
        if is_incidental:
            return Applied("create", obj, serializer.to_representation(obj), None, is_incidental=True)
        if obj.resource_version == current.resource_version:
            return Applied("unchanged", obj, serializer.to_representation(obj), before)
        return Applied("update", obj, serializer.to_representation(obj), before)

    def _update(
        self, serializer: ResourceSerializer, current: Resource, data: dict[str, Any], expected: Preconditions
    ) -> Resource:
        """An old resourceVersion is refused only if the write changes something, which shows only once it is made."""
        with transaction.atomic() if expected.version else nullcontext():
            obj = serializer.write(self.actor, current, lambda locked: data)
            if obj.resource_version != current.resource_version:
                expected.check(current)
        return obj


def _new(document: Document, siblings: Siblings) -> Resource:
    obj: Resource = siblings.new()
    if document.model is Token:
        raise Invalid(Problem("kind", "Tokens are created one at a time, since each is shown only once."))
    if not kinds.of(document.model).can_create:
        raise Invalid(Problem("kind", f"Only Moorage creates {obj._meta.verbose_name_plural}."))
    return obj


def _overlay(part: StrictSerializer, current: dict[str, Any], desired: dict[str, Any]) -> dict[str, Any]:
    """Replaces each given field whole, and keeps the others. Read-only fields are skipped."""
    merged = dict(current)
    for name, value in desired.items():
        field = part.fields.get(name)
        if isinstance(field, StrictSerializer) and isinstance(value, dict):
            merged[name] = _overlay(field, current.get(name) or {}, value)
        elif not (field and field.read_only):
            merged[name] = value
    return merged
