"""Base classes for projects and their parts: phases and locks."""

from typing import Any, ClassVar, Self

from django.db import models
from django.utils import timezone

from console.core.models import Change, Reconciled, TenantResource, User
from console.core.values.conditions import Condition
from console.core.values.problems import Conflict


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
        if self.changed_from(change.old) - {"locked"}:
            change.old.require_unlocked()

    @property
    def finalizers(self) -> list[str]:
        return [self.finalizer]
