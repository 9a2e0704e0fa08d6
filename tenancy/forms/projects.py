"""The forms of projects, namespaces, emigrations, image namespaces and chart groups."""

from typing import Any

from django import forms

from clusters.models import Cluster
from console.core.forms import GroupsField, NamesField, ResourceForm
from tenancy.models import ChartGroup, ImageNamespace, Namespace, NsEmigration, Project, RegistrySpace
from tenancy.models.projects import PEOPLE_FIELDS
from tenancy.values import quota_rules

from .quota import DefaultsField, HardField, LimitsField

DEFAULTS = "Container defaults"


class ProjectAwareForm(ResourceForm):
    """A form whose choices depend on the project, which a page takes from its URL and the admin from a field."""

    def chosen(self, name: str) -> Any:
        """Returns the object that is currently selected in a field, before any validation."""
        field = self.fields.get(name)
        if not isinstance(field, forms.ModelChoiceField):
            return getattr(self.instance, name)
        try:
            return field.to_python(self[name].value())
        except forms.ValidationError:
            return None

    def open_filled_sections(self) -> None:
        self.open_sections = [
            title for title, names in self.sections.items() if any(getattr(self.instance, name) for name in names)
        ]

    def offer(self, name: str, options: list[str], blank: str) -> None:
        """Shows a text field as a select. The write path still validates it, so errors read as in the API."""
        if not self.fields[name].disabled:
            choices = [(option, option) for option in options]
            if len(choices) != 1:
                choices.insert(0, ("", blank))
            self.fields[name].widget = forms.Select(choices=choices)


class ProjectForm(ProjectAwareForm):
    sections = {"Groups": ("owner_groups", "member_groups", "viewer_groups"), DEFAULTS: ("container_defaults",)}

    owners = NamesField(help_text="User names. They are members, and also manage its people and service accounts.")
    members = NamesField(help_text="User names. They manage its namespaces and sub-projects, within its limits.")
    viewers = NamesField(help_text="User names. They only read.")
    owner_groups = GroupsField(help_text="Groups of an identity provider, one per line. Their users are owners.")
    member_groups = GroupsField(help_text="Their users are members.")
    viewer_groups = GroupsField(help_text="Their users are viewers.")
    clusters = LimitsField(label="Clusters and limits")
    container_defaults = DefaultsField(help_text="For all namespaces below it. Empty values come from the parent.")

    class Meta:
        model = Project
        fields = ["tenant", "name", "display_name", "parent_project", "clusters", *PEOPLE_FIELDS]
        fields += ["container_defaults", "network_isolation", "labels", "annotations"]
        help_texts = {"parent_project": "Its people have their roles here too, and its limits cap this project's."}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        project = self.instance
        self.open_filled_sections()
        if not (project._state.adding or project.is_changed_from_above_by(self.actor)):
            self.fields = {name: self.fields[name] for name in (*PEOPLE_FIELDS, "shown_version")}
            return
        picker = self.fields["parent_project"]
        assert isinstance(picker, forms.ModelChoiceField) and picker.queryset is not None
        picker.queryset = picker.queryset.for_user(self.actor, "fill")  # type: ignore[attr-defined]
        if self.actor.is_staff:
            picker.empty_label = "None: at the top of the tree"
            if project._state.adding and not project.parent_project_id:
                self.initial.pop("parent_project", None)
        else:
            picker.required = True
        editor = self.fields["clusters"].widget
        editor.taken, editor.saved = project.allocated, project.limits
        self.fields["container_defaults"].widget.saved = project.container_defaults
        if parent := self.chosen("parent_project"):
            editor.free = quota_rules.free(parent.limits, parent.shares(without=project.pk))
        elif self.actor.is_staff:
            clusters = Cluster.objects.for_user(self.actor, "change").filter(deleted_at=None)
            names = clusters.filter(tenant=self.chosen("tenant") or self.actor.tenant).values_list("name", flat=True)
            editor.free = {name: {} for name in (*names, *project.clusters)}
        if project._state.adding and len(editor.free) == 1:
            self.initial["clusters"] = {name: [] for name in editor.free}


class NamespaceForm(ProjectAwareForm):
    sections = {DEFAULTS: ("container_defaults",)}
    advanced = ("name", *ResourceForm.advanced)

    name = forms.CharField(label="Name in Moorage", required=False, help_text="CLUSTER-NAMESPACE by default.")
    cluster_name = forms.CharField(label="Cluster", required=False)
    hard = HardField(label="Quota")
    container_defaults = DefaultsField(help_text="Empty values come from the project, or else are scaled to the quota.")

    class Meta:
        model = Namespace
        fields = ["project", "cluster_name", "namespace", "hard", "container_defaults", "pod_security", "adopt", "name"]
        fields += ["labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        record = self.instance
        editor = self.fields["hard"].widget
        editor.taken, editor.free, editor.saved = {"": record.used}, {"": {}}, {"": record.hard}
        self.fields["container_defaults"].widget.saved = record.container_defaults
        self.open_filled_sections()
        if project := self.chosen("project"):
            self.offer("cluster_name", sorted(project.clusters), "Choose a cluster")
            only = next(iter(project.clusters)) if len(project.clusters) == 1 else ""
            free = quota_rules.free(project.limits, project.shares(without=record.pk))
            chosen = self["cluster_name"].value() or only
            editor.free = {"": free[chosen]} if chosen in free else {}
        if not self.actor.is_staff:
            del self.fields["adopt"]
            picker = self.fields["pod_security"]
            assert isinstance(picker, forms.ChoiceField)
            levels = Namespace.PodSecurity
            allowed = {levels.RESTRICTED, levels.BASELINE, record.pod_security}
            picker.choices = [choice for choice in levels.choices if choice[0] in allowed]


class NsEmigrationForm(ProjectAwareForm):
    advanced = ("name", *ResourceForm.advanced)

    name = forms.CharField(required=False, help_text="The namespace's by default.")

    class Meta:
        model = NsEmigration
        fields = ["project", "source_name", "destination_name", "name", "labels", "annotations"]
        help_texts = {"destination_name": "It needs the same cluster, and room for the namespace's whole quota."}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if "project" not in self.fields:
            project = self.instance.project
            others = Project.objects.for_user(self.actor, "fill").filter(tenant=project.tenant).exclude(pk=project.pk)
            for name, rows in (("source_name", project.namespaces), ("destination_name", others)):
                names = list(rows.filter(deleted_at=None).values_list("name", flat=True))
                self.offer(name, names, f"Choose a {rows.model.noun()}")


class ImageNamespaceForm(ResourceForm):
    class Meta:
        model: type[RegistrySpace] = ImageNamespace
        fields = ["project", "name", "display_name", "labels", "annotations"]
        help_texts = {"name": "Part of the path in the registry, so it is unique in the whole tenant."}


class ChartGroupForm(ResourceForm):
    class Meta(ImageNamespaceForm.Meta):
        model = ChartGroup
