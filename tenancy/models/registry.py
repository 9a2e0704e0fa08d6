"""Image namespaces and chart groups: the path prefixes that a project owns in the registry."""

from typing import ClassVar

from django.db import models

from clusters import registry
from console.core.models import Change, User

from .base import Lockable
from .projects import ProjectPart

CHARTS = "charts"


class RegistrySpace(ProjectPart, Lockable):
    spec_fields = ("display_name", "locked")
    # The path does not include the project, so the name must be unique in the whole tenant.
    name_scope: ClassVar[tuple[str, ...]] = ("tenant",)

    display_name = models.CharField(max_length=200, blank=True)

    class Meta(ProjectPart.Meta):
        abstract = True
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="%(class)s_name")]

    def admit(self, change: Change) -> None:
        if change.actor:
            self.current_project(change).require_editable()
        self.admit_lock(change)

    def admit_deletion(self, actor: User | None) -> None:
        self.project.require_unlocked()
        self.require_unlocked()

    @property
    def prefix(self) -> str:
        """The path below which its repositories are stored."""
        raise NotImplementedError

    @property
    def full_path(self) -> str:
        """The prefix with the registry's host name in front. Empty if there is no registry."""
        current = registry.current()
        return f"{current.name}/{self.prefix}" if current else ""

    @property
    def lock_holder(self) -> Lockable | None:
        """The locked object that makes it pull-only: itself, its project or a project above."""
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
