"""Finds the objects that documents name, with one query for all of a kind that share a parent."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from console.core.models import Resource, User
from console.core.resource import writes
from console.core.resource.lookup import Scope
from console.site.apply.documents import Document

Key = tuple[type[Resource], str, str]


class Siblings:
    def __init__(self, scope: Scope, names: Iterable[str]) -> None:
        self.scope, self.by_name = scope, scope.find(names)

    def new(self) -> Any:
        return self._creatable.new()

    @cached_property
    def _creatable(self) -> Scope:
        """The want of a right is said before anything about the values is."""
        writes.require_create(self.scope.user, self.scope.new())
        return self.scope


class Existing:
    def __init__(self, actor: User, tenant_name: str, documents: Iterable[Document]) -> None:
        self.actor, self.tenant_name = actor, tenant_name
        self._names = defaultdict[Key, list[str]](list)
        self._read: dict[Key, Siblings] = {}
        for document in documents:
            self._names[self._key(document)].append(document.name)

    def beside(self, document: Document) -> Siblings:
        """Raises Http404 if its parent or tenant is missing."""
        if (key := self._key(document)) not in self._read:
            # Writing one kind can change another, as a platform does its administrators.
            if next(iter(self._read), key)[0] is not document.model:
                self.forget()
            self._read[key] = Siblings(Scope(self.actor, *key), self._names[key])
        return self._read[key]

    def forget(self) -> None:
        self._read.clear()

    def _key(self, document: Document) -> Key:
        return document.model, document.tenant_name or self.tenant_name, document.parent_name
