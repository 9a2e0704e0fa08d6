"""Inputs for the labels, annotations, taints and drain options of a pool or a node."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from django import forms

from console.core.forms import PairsField, ResourceForm
from console.core.forms.fields import PairsWidget
from console.core.values.problems import Invalid
from nodes.values.drain.options import DELETION_DEFAULTS, MANUAL_DEFAULTS, DrainInput, parse_overrides
from nodes.values.scheduling.taints import EFFECTS, Taints

#: Maps the name of each drain option's input to the option's key.
DRAIN_INPUTS = {f"drain_{name}": str(info.alias) for name, info in DrainInput.model_fields.items()}
METADATA_SECTION = "Node labels, annotations and taints"
TAINT_KEYS = ("key", "value", "effect")


class TaintsWidget(PairsWidget):
    template_name = "components/taints.html"

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        return {**super().get_context(name, value, attrs), "effects": EFFECTS}

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        rows = zip_longest(*(data.getlist(f"{name}-{key}") for key in TAINT_KEYS), fillvalue="")
        return [dict(zip(TAINT_KEYS, row, strict=True)) for row in rows]


class TaintsField(forms.Field):
    widget = TaintsWidget

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def to_python(self, value: Taints | None) -> Taints:
        rows = [row for row in value or [] if row["key"].strip() or row["value"].strip()]
        if not all(row["key"].strip() for row in rows):
            raise forms.ValidationError("Give each taint a key.")
        return rows


class SchedulingForm(ResourceForm):
    """A drain option that is left empty is inherited, so a boolean one is a three-way choice and not a checkbox."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        obj, inherited = self.instance, self.inherited_options().stored()
        self.initial.update({name: getattr(obj, name) for name in obj.NODE_METADATA_FIELDS})
        for name, key in DRAIN_INPUTS.items():
            self.fields[name] = _inheriting_input(key, inherited[key])
            self.initial[name] = (obj.node_drain_input or {}).get(key)
            self.problem_paths = {**self.problem_paths, name: f"node_drain_input.{key}"}

    def inherited_options(self) -> DrainInput:
        return DELETION_DEFAULTS

    def fill(self, obj: Any) -> None:
        super().fill(obj)
        for name in self.cleaned_data.keys() & obj.NODE_METADATA_FIELDS:
            setattr(obj, name, self.cleaned_data[name])
        obj.node_drain_input = {key: self.cleaned_data.get(name) for name, key in DRAIN_INPUTS.items()}


class PoolSchedulingForm(SchedulingForm):
    node_labels = PairsField(help_text="Set in Kubernetes on every node of the pool, now and later.")
    node_annotations = PairsField()
    node_taints = TaintsField(help_text="Only pods that tolerate these are placed on its nodes.")


class NodeSchedulingForm(SchedulingForm):
    sections: Mapping[str, Sequence[str]] = {
        METADATA_SECTION: ("desired_labels", "desired_annotations", "desired_taints"),
        "Draining": tuple(DRAIN_INPUTS),
    }

    desired_labels = PairsField(
        label="Node labels", help_text="These override its pool's. Labels that were set with kubectl are left alone."
    )
    desired_annotations = PairsField(label="Node annotations")
    desired_taints = TaintsField(label="Node taints", help_text="Only pods that tolerate these are placed on it.")

    def inherited_options(self) -> DrainInput:
        return MANUAL_DEFAULTS if self.instance.imported else self.instance.inherited_deletion_options


class DrainForm(forms.Form):
    """The options of one drain."""

    def __init__(self, data: Any, initial: DrainInput) -> None:
        super().__init__(data, initial=initial.stored())
        self.overrides: dict[str, Any] | None = None
        for key, info in DrainInput.declared().items():
            kind = forms.BooleanField if info.annotation is bool else forms.IntegerField
            self.fields[key] = kind(required=False, label=info.title, help_text=info.description or "")

    def clean(self) -> None:
        try:
            self.overrides = parse_overrides(self.cleaned_data, "options")
        except Invalid as invalid:
            for problem in invalid.problems:
                self.add_error(problem.field.removeprefix("options."), problem.message)


def _inheriting_input(key: str, inherited: bool | int) -> forms.Field:
    info = DrainInput.declared()[key]
    label, help_text = info.title, info.description or ""
    if not isinstance(inherited, bool):
        number = forms.NumberInput({"placeholder": inherited})
        return forms.IntegerField(required=False, label=label, help_text=help_text, widget=number)
    choices = [("", f"Default ({'yes' if inherited else 'no'})"), ("True", "Yes"), ("False", "No")]
    return forms.NullBooleanField(
        required=False, label=label, help_text=help_text, widget=forms.Select(choices=choices)
    )
