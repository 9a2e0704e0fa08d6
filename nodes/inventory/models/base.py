"""What the kinds of a site have in common."""

from typing import ClassVar

from django.db import models

from clusters.models.references import refuse_foreign
from console.core.models import Change, TenantResource
from nodes.inventory.tags import WithTags

FREE, IN_USE, DOWN, PENDING, WIPING = HOST_PHASES = ("Free", "InUse", "Down", "Pending", "Wiping")


class SiteResource(WithTags, TenantResource):
    spec_fields: ClassVar[tuple[str, ...]] = ("description", "tags")

    description = models.CharField(max_length=500, blank=True)

    class Meta(TenantResource.Meta):
        abstract = True
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="inventory_%(class)s_name")]

    @property
    def health(self) -> str:
        """OK, WARNING, CRITICAL or NOTKNOWN."""
        raise NotImplementedError

    @property
    def statuses(self) -> dict[str, str]:
        error = {"Error": self.note} if self.health in ("WARNING", "CRITICAL") and self.note else {}
        return {"ProvisionState": "CREATED", "HealthState": self.health, "Version": str(self.resource_version), **error}


class Located(SiteResource):
    spec_fields: ClassVar[tuple[str, ...]] = (*SiteResource.spec_fields, "location")
    fixed_fields = ("location",)
    shown_with: ClassVar[tuple[str, ...]] = ("tenant", "location__tenant")

    location = models.ForeignKey("inventory.Location", on_delete=models.PROTECT, related_name="%(class)ss")

    class Meta(SiteResource.Meta):
        abstract = True

    def admit(self, change: Change) -> None:
        refuse_foreign(self, change, "location")


def health_of(unwell: int, judged: int) -> str:
    """That of a whole, from its parts."""
    return "NOTKNOWN" if not judged else "OK" if not unwell else "WARNING" if unwell < judged else "CRITICAL"
