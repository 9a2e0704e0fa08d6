"""Writes one document, through the same serializer and write path as the API."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, Literal

from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.utils import timezone
from rest_framework.exceptions import ValidationError

from console.core import writes
from console.core.api.errors import flatten
from console.core.api.serializers import ResourceSerializer
from console.core.lookup import Scope
from console.core.models import Resource, Token, User
from console.core.problems import Conflict, Invalid, Problem

from . import spelling
from .documents import Document, new_serializer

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


@dataclass
class Writer:
    actor: User
    #: For what names none. Empty for the actor's own.
    tenant_name: str
    started: datetime = field(default_factory=timezone.now)
    _serializer: Callable[[type[Resource]], ResourceSerializer] = field(default_factory=lambda: cache(new_serializer))

    def write(self, document: Document) -> Applied:
        """Raises Refused, with paths as in the API."""
        try:
            return self._write(document)
        except ValidationError as error:
            raise Refused(*flatten(error.detail)) from None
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
        scope = Scope(self.actor, document.model, document.tenant_name or self.tenant_name, document.parent_name)
        serializer, current = self._serializer(document.model), scope.find(document.name)
        stated = copy.deepcopy(document.wanted(current))
        version = stated["metadata"].pop("resourceVersion", None)
        if not stated["spec"].get("tenantID"):
            stated["spec"].pop("tenantID", None)
        before = serializer.writable(current) if current else None
        if current is None:
            obj = serializer.write(self.actor, self._new(document, scope), lambda new: stated)
        elif spelling.as_typed(wanted := spelling.overlaid(serializer, before or {}, stated)) == spelling.as_typed(
            before
        ):
            obj = current  # which takes no right to change it
        else:
            obj = serializer.write(self.actor, current, lambda locked: wanted)
        action: Action = "create"
        if current and current.created_at < self.started:  # a later one came with another object of this file
            action = "unchanged" if obj.resource_version == current.resource_version else "update"
            # A version says nothing about an object of that name on another console.
            is_same = document.stated("metadata", "uid") in ("", str(current.uid))
            if action == "update" and is_same and version and version != str(current.resource_version):
                raise Conflict(f"The {obj.noun()} '{obj}' has changed since you read it. Read it again.")
        return Applied(action, obj, serializer.to_representation(obj), None if action == "create" else before)

    def _new(self, document: Document, scope: Scope) -> Resource:
        obj: Resource = scope.new()
        writes.require_create(self.actor, obj)
        if document.model is Token:
            raise Invalid(Problem("kind", "Tokens are made one at a time, since each is shown only once."))
        if not document.kind.can_create:
            raise Invalid(Problem("kind", f"Only Moorage makes {obj._meta.verbose_name_plural}."))
        return obj
