from django.db import models

from console.core.models import Change, User
from console.core.resource.writes import METADATA_FIELDS
from console.core.values.problems import Conflict

from .base import Located, health_of


class Group(Located):
    """Clusters that belong together, and that take their hosts from one location."""

    plural = "groups"
    spec_fields = (*Located.spec_fields, "managed_by")

    managed_by = models.CharField(
        max_length=253,
        blank=True,
        help_text="The tool that manages this group, such as terraform. While this is set, only it can edit the group.",
    )

    #: Set this to write as the manager.
    manager = ""

    def admit(self, change: Change) -> None:
        super().admit(change)
        if not (change.old and change.old.managed_by) or self.manager == change.old.managed_by:
            return
        guarded = {*self.spec_fields, *METADATA_FIELDS} - (set() if self.managed_by else {"managed_by"})
        if any(self.serializable_value(name) != change.old.serializable_value(name) for name in guarded):
            raise change.old.managed_conflict()

    def admit_deletion(self, actor: User | None) -> None:
        if self.managed_by:
            raise self.managed_conflict()

    def managed_conflict(self) -> Conflict:
        remedy = "Change it there, or first clear managedBy and nothing else."
        return Conflict(f"The group '{self}' is managed by '{self.managed_by}'. {remedy}")

    @property
    def cluster_names(self) -> list[str]:
        return list(self.clusters.values_list("name", flat=True))

    @property
    def health(self) -> str:
        phases = list(self.clusters.values_list("phase", flat=True))
        unhealthy = sum(phase in ("Unavailable", "Failed", "Degraded") for phase in phases)
        return health_of(unhealthy, unhealthy + sum(phase in ("Ready", "Updating") for phase in phases))
