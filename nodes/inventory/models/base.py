"""The base classes of the inventory's kinds."""

from typing import ClassVar

from django.db import models

from clusters.models.clusters import refuse_other_tenants
from console.core.models import Change, TenantResource
from nodes.inventory.settings import validate_tags

FREE, IN_USE, DOWN, PENDING, WIPING = HOST_PHASES = ("Free", "InUse", "Down", "Pending", "Wiping")


class SiteResource(TenantResource):
    spec_fields: ClassVar[tuple[str, ...]] = ("description", "tags")

    tags = models.JSONField(default=dict, blank=True, validators=[validate_tags])
    description = models.CharField(max_length=500, blank=True)

    class Meta(TenantResource.Meta):
        abstract = True
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="inventory_%(class)s_name")]

    @property
    def health(self) -> str:
        """One of OK, WARNING, CRITICAL and NOTKNOWN."""
        raise NotImplementedError

    @property
    def statuses(self) -> dict[str, str]:
        statuses = {"ProvisionState": "CREATED", "HealthState": self.health, "Version": str(self.resource_version)}
        if statuses["HealthState"] in ("WARNING", "CRITICAL") and self.status_message:
            statuses["Error"] = self.status_message
        return statuses


class Located(SiteResource):
    spec_fields: ClassVar[tuple[str, ...]] = (*SiteResource.spec_fields, "location")
    fixed_fields = ("location",)
    display_related: ClassVar[tuple[str, ...]] = ("tenant", "location__tenant")

    location = models.ForeignKey("inventory.Location", on_delete=models.PROTECT, related_name="%(class)ss")

    class Meta(SiteResource.Meta):
        abstract = True

    def admit(self, change: Change) -> None:
        refuse_other_tenants(self, change, "location")


def health_of(unhealthy: int, known: int) -> str:
    """Return the health of a whole, given how many of its parts have a known health and how many are unhealthy."""
    if not known:
        return "NOTKNOWN"
    if not unhealthy:
        return "OK"
    return "WARNING" if unhealthy < known else "CRITICAL"
