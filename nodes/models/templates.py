"""Drivers, and the templates that hold their settings."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import models
from django.db.models import Q

from console.core import nested
from console.core.models import NOTHING, Change, Reconciled, TenantResource, User, Verb
from console.core.problems import Conflict

from ..drivers import registry
from ..drivers.base import Driver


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
    def implementation(self) -> Driver[Any]:
        return registry.named(self.name)


class NodeTemplate(TenantResource, Reconciled):
    plural = "nodetemplates"
    spec_fields = ("display_name", "description", "driver", "config")
    fixed_fields = ("driver",)
    shown_with = ("tenant", "driver")
    reserved_for_superusers = Q(superuser_only=True)

    display_name = models.CharField(max_length=200, blank=True)
    description = models.CharField(max_length=500, blank=True)
    driver = models.ForeignKey(NodeDriver, on_delete=models.PROTECT, related_name="templates")
    config = models.JSONField("driver settings", default=dict, blank=True)
    superuser_only = models.BooleanField(default=False, editable=False)

    class Meta(TenantResource.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="nodetemplate_name")]

    def admit(self, change: Change) -> None:
        if not change.is_sound("driver"):
            return
        self.driver.require_use(change)
        self.superuser_only = self.driver.implementation.superuser_only
        if not change.old and not self.driver.active:
            change.refuse("driver", f"The driver '{self.driver}' is inactive.")
        with change.collecting():
            self.config = self.settings.stored()

    def compute_phase(self) -> str:
        return "Unavailable" if self.condition("Ready").status is False else "Active"

    def obstacle(self) -> str:
        """Why no machine can be made from this just now. Empty if one can."""
        if not self.driver.active:
            return f"The driver '{self.driver}' is inactive. A superuser can activate it."
        return self.driver.implementation.unavailable(self.settings)

    def snapshot(self) -> dict[str, Any]:
        """What a node keeps, so that later edits leave it alone."""
        return {"displayName": self.display_name, "driver": self.driver.name, "config": self.config}

    @property
    def settings(self) -> Any:
        return nested.parse(self.driver.implementation.config_schema, self.config, "config")
