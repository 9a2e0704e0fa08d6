"""Looks up the stored objects that documents name, with one query for each kind and parent."""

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
