from typing import Any

from django import forms
from django.db.models import QuerySet

from clusters.models import Cluster
from clusters.models.clusters import PEOPLE_FIELDS
from console.core.forms import GroupsField, NamesField, ResourceForm


class ClusterForm(ResourceForm):
    """The base of each provider's form. List `group` in Meta.fields."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        make_optional(self, "group")
        if not self.instance._state.adding:
            for role in Cluster.ROLES:
                self.fields[role.users_field] = NamesField(help_text=f"User names. {role.rights}")
                self.fields[role.groups_field] = GroupsField(help_text="Groups of an identity provider, one per line.")
            self.initial.update({name: getattr(self.instance, name) for name in PEOPLE_FIELDS})

    def clean(self) -> None:
        super().clean()
        for name in self.cleaned_data.keys() & set(PEOPLE_FIELDS):
            setattr(self.instance, name, self.cleaned_data[name])

    @property
    def main_fields(self) -> list[forms.BoundField]:
        return [field for field in super().main_fields if field.name not in PEOPLE_FIELDS]

    @property
    def folds(self) -> list[dict[str, Any]]:
        *own, advanced = super().folds
        return [*own, self.fold("People", PEOPLE_FIELDS), advanced]


class RemoteClusterForm(ClusterForm):
    """The base of the forms for GKE, AKS and Cluster API, which add the inputs for their own settings."""

    class Meta:
        model = Cluster
        fields = ["tenant", "name", "description", "kubernetes_version", "group", "labels", "annotations"]

    @staticmethod
    def name_picker(rows: QuerySet[Any], prompt: str) -> forms.Select:
        """Offer the rows by name. If there is only one, it is preselected."""
        choices = [(name, name) for name in sorted(set(rows.values_list("name", flat=True)))]
        return forms.Select(choices=choices if len(choices) == 1 else [("", prompt), *choices])


def text_input(label: str, placeholder: str, help_text: str = "") -> forms.CharField:
    widget = forms.TextInput({"placeholder": placeholder})
    return forms.CharField(label=label, required=False, widget=widget, help_text=help_text)


def make_optional(form: ResourceForm, name: str) -> None:
    """Make a reference optional: nothing is preselected, and the input is hidden if there is nothing to choose."""
    field = form.fields[name]
    assert isinstance(field, forms.ModelChoiceField) and field.queryset is not None
    field.empty_label = "None"
    if form.instance._state.adding:
        form.initial[name] = None
    if not field.queryset.exists():
        field.widget = forms.HiddenInput()
