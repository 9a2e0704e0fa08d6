from collections.abc import Collection

from django import forms
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict


def restore_input(form: forms.BaseForm, data: QueryDict, without: Collection[str] = ()) -> None:
    """Put typed values back into a form that is drawn again, as initial values, so that nothing is validated."""
    for name, field in form.fields.items():
        widget, submitted = field.widget, (data, MultiValueDict[str, object](), form.add_prefix(name))
        if field.disabled or name in without or widget.value_omitted_from_data(*submitted):
            continue
        form.initial = {**form.initial, name: widget.value_from_datadict(*submitted)}
        form[name].initial = form.initial[name]
        if isinstance(widget, forms.PasswordInput):
            widget.render_value = True
