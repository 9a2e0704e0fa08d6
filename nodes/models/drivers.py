from django.core.exceptions import PermissionDenied
from django.db import models
from django.db.models import Q

from console.core.models import NOTHING, Change, Reconciled, User, Verb
from console.core.problems import Conflict

from ..drivers import registry
from ..drivers.base import CredentialDriver


class NodeDriver(Reconciled):
    plural = "nodedrivers"
    spec_fields = ("display_name", "description", "active")
    inverted_conditions = frozenset({"Inactive"})

    display_name = models.CharField(max_length=200, blank=True)
    description = models.CharField(max_length=500, blank=True)
    builtin = models.BooleanField("built in", default=False, editable=False)
    active = models.BooleanField(
        default=True, help_text="An inactive driver makes no machines, but still removes them."
    )

    class Meta(Reconciled.Meta):
        constraints = [models.UniqueConstraint(fields=["name"], name="nodedriver_name")]

    @classmethod
    def granted(cls, user: User, verb: Verb) -> Q:
        return Q() if user.is_administrator and verb == "view" else NOTHING

    def admit_deletion(self, actor: User | None) -> None:
        if self.builtin:
            raise Conflict("A built-in driver cannot be deleted. Make it inactive instead.")

    def compute_phase(self) -> str:
        if not self.active:
            return "Inactive"
        return "Unavailable" if self.condition("Installed").status is False else "Active"

    def require_use(self, change: Change) -> None:
        if self.implementation.superuser_only and not change.by_superuser:
            raise PermissionDenied(
                f"Only a superuser can use the driver '{self}': its hosts share the console's machine."
            )

    @property
    def implementation(self) -> CredentialDriver:
        return registry.named(self.name)
