"""The form of a template, and the form that gives its variables their values."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from clusters.models import ClusterTemplate
from clusters.values.templates import Content, Value, Variable, as_text
from console.core.formats import yaml
from console.core.forms import GroupsField, NamesField, ResourceForm
from console.core.values.problems import Invalid

EXAMPLES = {
    "cluster_spec": 'kubernetesVersion: "1.36"\nrkeConfig: {}',
    "node_pools": "web:\n  nodeTemplateName: small\n  quantity: 2",
    "add_ons": "metallb:\n  preset: metallb",
    "variables": "- name: workers\n  type: integer\n  path: nodePools.web.quantity\n  maximum: 5",
}


class YamlField(forms.CharField):
    def __init__(self, example: str, shape: type = dict, **options: Any) -> None:
        attributes = {"rows": 6, "placeholder": example, "spellcheck": "false", "class": "font-monospace"}
        super().__init__(required=False, widget=forms.Textarea(attributes), strip=False, **options)
        self.shape = shape

    def prepare_value(self, value: Any) -> Any:
        return value if isinstance(value, str | None) else yaml.dump(value) if value else ""

    def clean(self, value: Any) -> Any:
        try:
            documents = yaml.load_all(super().clean(self.prepare_value(value)), "")
        except Invalid as invalid:
            raise ValidationError("%(problem)s", params={"problem": invalid}) from None
        if len(documents) > 1 or (documents and not isinstance(documents[0], self.shape)):
            raise ValidationError(f"Enter one YAML {'list' if self.shape is list else 'mapping'}.")
        return documents[0] if documents else self.shape()


class ClusterTemplateForm(ResourceForm):
    sections = {"Add-ons": ("add_ons",), "Who makes clusters from it": ("creators", "creator_groups", "max_clusters")}
    open_sections = ("Who makes clusters from it",)

    cluster_spec = YamlField(
        EXAMPLES["cluster_spec"], label="Cluster", help_text="A cluster's spec, as on its YAML tab."
    )
    node_pools = YamlField(EXAMPLES["node_pools"], help_text="Each pool's name, with its spec.")
    add_ons = YamlField(EXAMPLES["add_ons"], label="Add-ons", help_text="Each add-on's name, with its spec.")
    variables = YamlField(EXAMPLES["variables"], list, help_text="The settings above that its users may change.")
    creators = NamesField(help_text="User names. Administrators need not be listed.")
    creator_groups = GroupsField(help_text="Groups of an identity provider, one per line.")

    class Meta:
        model = ClusterTemplate
        fields = ["tenant", "name", "description", "cluster_spec", "node_pools", "variables", "add_ons"]
        fields += ["creators", "creator_groups", "max_clusters", "labels", "annotations"]

    def show(self, problems: Any) -> None:
        """An input holds many settings, so each error says which one."""
        located = []
        for problem in problems:
            place = problem.field.partition(".")[2]
            located.append(type(problem)(problem.field, f"{place}: {problem.message}" if place else problem.message))
        super().show(located)


class VariablesForm(forms.Form):
    """Has an input for each variable. It converts nothing, so that errors read as in the API."""

    def __init__(self, content: Content, values: dict[str, Value], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.content = content
        for variable in content.variables:
            default = variable.clean(content.default_of(variable))
            self.fields[_input(variable)] = _field(variable, values.get(variable.name, default))

    @property
    def main_fields(self) -> list[forms.BoundField]:
        return self.visible_fields()

    def values(self, kept: dict[str, Value]) -> dict[str, Any]:
        """Return those that were chosen. A default that nobody chose goes on following the template."""
        typed = [(variable, self.cleaned_data[_input(variable)]) for variable in self.content.variables]
        return {
            variable.name: value
            for variable, value in typed
            if variable.name in kept or as_text(value) != as_text(self.content.default_of(variable))
        }

    def show(self, invalid: Invalid) -> None:
        for problem in invalid.problems:
            name = problem.field.replace("spec.template.variables.", "variable_").removeprefix("metadata.")
            self.add_error(name if name in self.fields else None, str(problem))


class NewClusterForm(VariablesForm):
    name = forms.CharField(required=False)
    description = forms.CharField(required=False)


def _input(variable: Variable) -> str:
    return f"variable_{variable.name}"


def _field(variable: Variable, value: Value) -> forms.Field:
    options: dict[str, Any] = {"label": variable.title, "help_text": variable.description or "", "required": False}
    if variable.type == "boolean":
        return forms.BooleanField(initial=value, **options)
    widget: forms.Widget = forms.TextInput()
    if variable.choices:
        widget = forms.Select(choices=[(choice, choice) for choice in variable.choices])
    elif variable.type == "integer":
        bounds = {"min": variable.minimum, "max": variable.maximum}
        widget = forms.NumberInput({key: bound for key, bound in bounds.items() if bound is not None})
        options["help_text"] = f"{options['help_text']} {variable.allowed}.".strip()
    return forms.CharField(initial=value, widget=widget, **options)
