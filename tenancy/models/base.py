"""Base classes and helpers for projects and their parts: phases, locks and lists of users."""

from collections.abc import Collection
from typing import Any, ClassVar, Self

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from console.core.models import Change, Reconciled, Resource, TenantResource, User
from console.core.resource.writes import METADATA_FIELDS
from console.core.values.conditions import Condition
from console.core.values.problems import Conflict, no_such

MAX_PEOPLE = 1000


class Phased(TenantResource, Reconciled):
    deleting_phase = "Terminating"
    edits_retry_children = False

    phase_since = models.DateTimeField(default=timezone.now, editable=False)

    _stored_phase: str | None = None

    class Meta(TenantResource.Meta):
        abstract = True

    def save(self, *args: Any, **options: Any) -> None:
        fields = options.get("update_fields") or ()
        if "phase" in fields and self.phase != self._stored_phase:
            self.phase_since = timezone.now()
            options["update_fields"] = [*fields, "phase_since"]
        super().save(*args, **options)
        self._stored_phase = self.phase

    @classmethod
    def from_db(cls, *args: Any, **options: Any) -> Self:
        row = super().from_db(*args, **options)
        row._stored_phase = row.__dict__.get("phase")
        return row

    def admit_force(self, actor: User | None) -> None:
        if actor and not actor.is_staff:
            raise Conflict("Only an administrator can force this, since content would be left behind.")

    @property
    def cause(self) -> Condition:
        """The condition whose reason and message explain the current phase."""
        return self.outcome if self.outcome.message else self.condition("Ready")


class Lockable(Phased):
    #: The finalizer name that the API shows in `spec.finalizers`, as in the upstream types.
    finalizer: ClassVar[str]

    locked = models.BooleanField(default=False, editable=False)

    class Meta(Phased.Meta):
        abstract = True

    def compute_phase(self) -> str:
        if self.locked:
            return "Locked"
        return {True: "Available", False: "Failed", None: "Pending"}[self.condition("Ready").status]

    def require_unlocked(self) -> None:
        if self.locked:
            raise Conflict(f"The {self.noun()} '{self.name}' is locked. Unlock it first.")

    def admit_lock(self, change: Change) -> None:
        """Allows locking only while Available, and refuses every edit of a locked object except unlocking it."""
        if change.actor is None or change.old is None:
            return
        if self.locked and not change.old.locked and change.old.state != "Available":
            raise Conflict(f"Only an Available {self.noun()} can be locked, and this one is {change.old.state}.")
        if changed_fields(change.old, self) - {"locked"}:
            change.old.require_unlocked()

    @property
    def finalizers(self) -> list[str]:
        return [self.finalizer]


def changed_fields(old: Resource, new: Resource) -> set[str]:
    fields = (*new.spec_fields, *METADATA_FIELDS)
    return {name for name in fields if old.serializable_value(name) != new.serializable_value(name)}


def people_field(**options: Any) -> Any:
    """Returns a field for a list of user names. Names are global and immutable, so they can serve as keys."""
    return ArrayField(models.CharField(max_length=253), default=list, blank=True, **options)


def normalize_names(typed: list[str]) -> list[str]:
    names = (name.strip().lower() for name in typed)
    return list(dict.fromkeys(filter(None, names)))


def admit_people(obj: TenantResource, field: str, change: Change, may_be_missing: Collection[str] = ()) -> None:
    listed = getattr(obj, field)
    if len(listed) > MAX_PEOPLE:
        change.refuse(field, f"At most {MAX_PEOPLE:,} people can be listed.")
    elif added := set(listed) - set(getattr(change.old, field, ())) - set(may_be_missing):
        known = User.objects.filter(tenant=obj.tenant, name__in=added).values_list("name", flat=True)
        for name in sorted(added - set(known))[:10]:
            change.refuse(field, no_such("user", name))
