"""Deletes the members of a set that its file no longer has, through the ordinary deletion path."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from django.core.exceptions import PermissionDenied
from django.db import models, transaction

from console.core.db.locks import LongTransaction
from console.core.models import Resource, User
from console.core.resource import deletion, writes
from console.core.values.problems import Conflict, Invalid, Problem
from console.site.apply.documents import new_serializer
from console.site.apply.order import DECLARATIVE_KINDS
from console.site.apply.writer import Refused
from nodes.inventory.models import Host, HostCluster, Location

from .consent import PROTECTED, Consent, reference


@dataclass(frozen=True)
class Pruned:
    #: "defer" is for an object that something still uses while it is being deleted. A later apply removes it.
    action: Literal["delete", "defer"]
    obj: Resource
    #: The object as the API returned it before.
    before: dict[str, Any]
    #: What goes with it, as its Delete page would list it.
    removes: list[str]


def digest(pruned: Iterable[Pruned]) -> str:
    """Identifies a list of removals, so that an apply can be held to the list that its dry run gave."""
    return hashlib.sha256(" ".join(sorted(str(each.obj.pk) for each in pruned)).encode()).hexdigest()[:16]


class Pruning:
    def __init__(self, actor: User, members: Iterable[Resource], kept: Iterable[Resource], consent: Consent) -> None:
        self.actor, self.consent = actor, consent
        self.kept = {obj.pk for obj in kept}
        self._transaction = LongTransaction()
        unwanted = [obj for obj in members if obj.pk not in self.kept and not _is_being_deleted(obj)]
        self.unwanted = {obj.pk: obj for obj in sorted(unwanted, key=_deletion_order)}
        self.parts = {uid: self._parts_of(obj) for uid, obj in self.unwanted.items()}
        self.part_uids = {uid for parts in self.parts.values() for uid in parts}

    def run(self) -> list[Pruned]:
        """Raises Invalid, and the caller then rolls back."""
        if problems := list(dict.fromkeys(self._objections())):
            raise Invalid(*problems)
        described = {
            uid: (new_serializer(type(obj)).to_representation(obj), deletion.removed_with(obj))
            for uid, obj in self.unwanted.items()
        }
        # A part goes with its owner. On its own, a cluster's last control-plane pool could not be deleted.
        deferred = self._delete([obj for uid, obj in self.unwanted.items() if uid not in self.part_uids])
        waiting = {uid for obj in deferred for uid in (obj.pk, *self.parts[obj.pk])}
        return [
            Pruned("defer" if uid in waiting else "delete", obj, *described[uid]) for uid, obj in self.unwanted.items()
        ]

    def _objections(self) -> Iterator[Problem]:
        """Consent for a protected object also covers what is inside it, such as a cluster's nodes."""
        going = self.unwanted | {uid: part for parts in self.parts.values() for uid, part in parts.items()}
        nested = {uid for obj in going.values() if isinstance(obj, PROTECTED) for uid in self._parts_of(obj)}
        for owner in (obj for uid, obj in self.unwanted.items() if uid not in self.part_uids):
            for uid, obj in ({owner.pk: owner} | self.parts[owner.pk]).items():
                if uid in self.kept:
                    yield Problem("prune", f"The file still has {reference(obj)}, but not {reference(owner)}.")
                elif not (uid in nested or self.consent.covers(obj)) and self._needs_consent(obj):
                    yield self._lack_of_consent(obj, owner)

    def _needs_consent(self, obj: Resource) -> bool:
        """Records, such as tokens and grants, go with their owner unasked."""
        return isinstance(obj, PROTECTED) or (isinstance(obj, DECLARATIVE_KINDS) and obj.pk not in self.unwanted)

    def _lack_of_consent(self, obj: Resource, owner: Resource) -> Problem:
        if not obj.is_accessible_to(self.actor, "view"):
            return Problem("prune", f"{reference(owner)} holds objects that you cannot see.")
        along = "" if obj is owner else f" along with {reference(owner)}"
        maker = "" if obj.pk in self.unwanted else " The set did not make it."
        remedy = f"If you mean that, allow deleting {reference(obj)} or all {obj.plural}."
        return Problem("allowDelete", f"Pruning would delete {reference(obj)}{along}.{maker} {remedy}")

    def _delete(self, pending: list[Resource]) -> list[Resource]:
        """Goes round until nothing more can be deleted, since one may use another. Returns those that must wait."""
        conflicts: dict[Resource, str] = {}
        while pending:
            conflicts = {obj: conflict for obj in pending if (conflict := self._try_deleting(obj))}
            if len(conflicts) == len(pending):
                break
            pending = list(conflicts)
        if lasting := [obj for obj in conflicts if not self._is_only_used_by_what_goes(obj)]:
            problems = (Problem("prune", f"Cannot prune {reference(obj)}. {conflicts[obj]}") for obj in lasting)
            raise Refused(*problems, status=409)
        return list(conflicts)

    def _try_deleting(self, obj: Resource) -> str:
        """Returns the conflict, if there is one."""
        self._transaction.check()
        if not type(obj).objects.filter(pk=obj.pk).exists():  # it went with an earlier one
            return ""
        try:
            with transaction.atomic():
                writes.require_change(self.actor, obj)
                deletion.delete(self.actor, obj)
        except PermissionDenied as refusal:
            raise Refused(Problem("prune", f"Cannot prune {reference(obj)}. {refusal}"), status=403) from None
        except (Conflict, Invalid) as conflict:
            return str(conflict)
        return ""

    def _is_only_used_by_what_goes(self, obj: Resource) -> bool:
        users = list(_referring_to(obj, models.PROTECT))
        if isinstance(obj, Host) and obj.node:
            users.append(obj.node)
        if isinstance(obj, HostCluster | Location):
            users += obj.templates
        going = self.unwanted.keys() | self.part_uids
        return bool(users) and all(user.pk in going or _is_being_deleted(user) for user in users)

    def _parts_of(self, obj: Resource) -> dict[Any, Resource]:
        """Returns all that would be deleted with the object, by UID."""
        parts: dict[Any, Resource] = {}
        pending = [obj]
        while pending:
            self._transaction.check()
            for part in _referring_to(pending.pop(), models.CASCADE):
                if part.pk not in parts and not part.deleted_at:
                    parts[part.pk] = part
                    pending.append(part)
        return parts


def _referring_to(obj: Resource, on_delete: Any) -> Iterator[Resource]:
    for relation in obj._meta.get_fields(include_hidden=True):
        if isinstance(relation, models.ManyToOneRel) and relation.on_delete is on_delete:
            model = relation.field.model
            if issubclass(model, Resource):
                yield from model.objects.for_display().filter(**{relation.field.name: obj})


def _is_being_deleted(obj: Resource) -> bool:
    return bool(obj.deleted_at or (obj.parent and obj.parent.deleted_at))


def _deletion_order(obj: Resource) -> tuple[int, str]:
    rank = DECLARATIVE_KINDS.index(type(obj)) if type(obj) in DECLARATIVE_KINDS else len(DECLARATIVE_KINDS)
    return -rank, reference(obj)
