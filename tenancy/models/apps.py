"""An app: a Helm chart from a chart group, installed in one of the project's namespaces."""

from datetime import datetime, timedelta

from django.db import models

from clusters.helm.installed import Installed, validate_release_name
from clusters.models import Cluster
from console.core.models import Change, ResourceQuerySet, User
from console.core.values.problems import no_such
from tenancy.values import registry_protocol

from .namespaces import Namespace
from .projects import Project, ProjectPart
from .registry import ChartGroup


def chart_groups_for(project: Project) -> ResourceQuerySet[ChartGroup]:
    """Returns the chart groups of the project and its sub-projects, which are also those its pods can pull from."""
    return ChartGroup.objects.for_display().filter(project__lineage__contains=[project.pk], deleted_at=None)


class App(ProjectPart, Installed):
    plural = "apps"
    path_to_cluster = "namespace__cluster__"
    fixed_fields = ("namespace_name", "release_name")
    spec_fields = (*fixed_fields, "chart_group_name", "chart", "chart_version", "values", "secret_values", "adopt")
    display_related = (*ProjectPart.display_related, "namespace")
    uninstall_warning = "helm uninstalls it, with the volume claims that the chart itself made."

    namespace = models.ForeignKey(Namespace, on_delete=models.CASCADE, related_name="apps", editable=False)
    namespace_name = models.CharField("namespace", max_length=253)
    release_name = models.CharField("release", max_length=253, blank=True, validators=[validate_release_name])
    # A name and not a foreign key, so that a group can be deleted while its apps keep running.
    chart_group_name = models.CharField("chart group", max_length=253)
    chart = models.CharField(max_length=200)

    class Meta(ProjectPart.Meta):
        constraints = [
            *ProjectPart.Meta.constraints,
            models.UniqueConstraint("namespace", "release_name", name="one_release"),
        ]

    def fill_defaults(self, change: Change) -> None:
        super().fill_defaults(change)
        if change.old:
            return
        chart_name = self.chart.rpartition("/")[2].replace(".", "-").replace("_", "-")
        self.release_name = self.release_name or self.name or chart_name
        if not self.name:
            is_taken = self.project.apps.filter(name=self.release_name).exists()
            self.name = f"{self.release_name}-{self.namespace_name}"[:63].rstrip("-") if is_taken else self.release_name

    def admit(self, change: Change) -> None:
        if change.actor is None and self.namespace_id:  # an emigration copies the app unchanged
            return
        project = self.current_project(change)
        project.require_editable()
        if change.old:
            self._require_namespace_editable()
        elif change.is_valid("namespace_name"):
            self._admit_namespace(project, change)
        # Any change to the spec fetches the chart again, so the chart must still exist.
        spec_changed = not change.old or self.changed_from(change.old) & set(self.spec_fields)
        if change.is_valid("chart_group_name", "chart") and spec_changed:
            self._admit_chart(project, change)
        self.admit_version(change)
        self.admit_values(change)

    def admit_deletion(self, actor: User | None) -> None:
        self.project.require_unlocked()
        self._require_namespace_editable()

    @property
    def cluster(self) -> Cluster:
        """The reconcile loop reads this to skip apps whose cluster has been released."""
        return self.namespace.cluster

    @property
    def source(self) -> str:
        return f"{self.chart_group_name}/{self.chart} {self.chart_version}"

    @property
    def release_name_and_namespace(self) -> tuple[str, str]:
        return self.release_name, self.namespace.namespace

    @property
    def helm_user(self) -> str:
        return self.namespace.installer

    @property
    def earliest_install(self) -> datetime | None:
        """Returns None for an app that an emigration copied here together with its namespace's record."""
        is_moved = self.created_at - self.namespace.created_at < timedelta(seconds=5)
        return None if is_moved else self.created_at

    def _admit_chart(self, project: Project, change: Change) -> None:
        if not chart_groups_for(project).filter(name=self.chart_group_name).exists():
            message = no_such("chart group", self.chart_group_name)
            if change.old and change.old.chart_group_name == self.chart_group_name:
                message = (
                    f"The project no longer has the chart group '{self.chart_group_name}', and a change needs the "
                    "chart. Push it to one of this project's groups, and choose it there."
                )
            change.refuse("chart_group_name", message)
        if not registry_protocol.is_repository(self.chart):
            change.refuse("chart", "Give the chart's name in the group, with no version.")

    def _admit_namespace(self, project: Project, change: Change) -> None:
        record = project.namespaces.filter(name=self.namespace_name, deleted_at=None).first()
        if not record:
            return change.refuse("namespace_name", no_such("namespace", self.namespace_name))
        self.namespace = record
        self._require_namespace_editable()
        if duplicate := record.apps.filter(release_name=self.release_name).first():
            message = f"The app '{duplicate}' has this release name in the namespace. Edit it to upgrade."
            change.refuse("release_name", message)

    def _require_namespace_editable(self) -> None:
        record = Namespace.objects.get(pk=self.namespace_id)
        record.require_not_moving()
        record.require_unlocked()
