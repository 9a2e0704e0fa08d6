"""A project's places in the registry."""

from typing import ClassVar

from django.db import models

from clusters import registry
from console.core.models import Change, User

from .base import Lockable
from .projects import ProjectPart

CHARTS = "charts"


class RegistrySpace(ProjectPart, Lockable):
    spec_fields = ("display_name", "locked")
    # The project is no part of the path, so a name is unique in the whole tenant.
    name_scope: ClassVar[tuple[str, ...]] = ("tenant",)

    display_name = models.CharField(max_length=200, blank=True)

    class Meta(ProjectPart.Meta):
        abstract = True
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="%(class)s_name")]

    def admit(self, change: Change) -> None:
        if change.actor:
            self.current_project(change).require_open()
        self.admit_lock(change)

    def admit_deletion(self, actor: User | None) -> None:
        self.project.require_unlocked()
        self.require_unlocked()

    @property
    def prefix(self) -> str:
        """Its repositories are the paths below this."""
        raise NotImplementedError

    @property
    def full_path(self) -> str:
        """Empty where there is no registry."""
        return f"{found.name}/{self.prefix}" if (found := registry.current()) else ""

    @property
    def lock_holder(self) -> Lockable | None:
        """The one whose lock makes it pull-only."""
        return self if self.locked else self.project.lock_holder

    @property
    def is_pull_only(self) -> bool:
        return self.lock_holder is not None

    @property
    def description(self) -> str:
        return self.display_name


class ImageNamespace(RegistrySpace):
    plural = "imagenamespaces"
    finalizer = "imagenamespace"

    def admit(self, change: Change) -> None:
        if self.name == CHARTS:
            change.refuse("name", f"'{CHARTS}' is where the tenant's chart groups are. Choose another name.")
        super().admit(change)

    @property
    def prefix(self) -> str:
        return f"{self.tenant.name}/{self.name}"


class ChartGroup(RegistrySpace):
    plural = "chartgroups"
    finalizer = "chartgroup"

    @property
    def prefix(self) -> str:
        return f"{self.tenant.name}/{CHARTS}/{self.name}"
