from typing import Any

from django import forms

from console.core.forms import ResourceForm


class ClusterForm(ResourceForm):
    """The base of each provider's form. List `group` in Meta.fields."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        offer_none(self, "group")


def offer_none(form: ResourceForm, name: str) -> None:
    """For a reference that may well stay empty: it is not chosen for the user, and is hidden if there is no choice."""
    field = form.fields[name]
    assert isinstance(field, forms.ModelChoiceField) and field.queryset is not None
    field.empty_label = "None"
    if form.instance._state.adding:
        form.initial[name] = None
    if not field.queryset.exists():
        field.widget = forms.HiddenInput()
