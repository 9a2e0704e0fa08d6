"""The form behind a resource's pages and its admin."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.forms.models import construct_instance
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from console.core.models import Resource, User
from console.core.resource import lookup, losses, writes
from console.core.values.problems import Conflict, Invalid, Problem, no_such

from .fields import PairsField

CONSENT = "consent"


class ResourceForm(forms.ModelForm[Any]):
    """The form that creates and edits one kind, in pages and in the admin. Name it in the model's `Kind`.

    A subclass needs only a `Meta` with `model` and `fields`. List `tenant`, or the parent's field, first: the admin
    asks for it, and pages drop it since their URL says it. Then list `name`, the spec fields, `labels` and
    `annotations`.

    The form only converts input. Validation belongs in the model's `admit`, whose errors appear at the field of the
    same name. Foreign keys offer only what the user can use, and `fixed_fields` are disabled in an edit. For an input
    that is not a model field, declare it and override `fill`. Save with `commit`, never with `save`.
    """

    #: For inputs that fill nested settings: the dotted path under which the model reports their errors.
    problem_paths: dict[str, str] = {}
    #: The inputs in the collapsed "More settings" section.
    advanced: tuple[str, ...] = ("labels", "annotations")
    #: Other collapsed sections, by title, and the titles of those that start expanded.
    sections: Mapping[str, Sequence[str]] = {}
    open_sections: Collection[str] = ()

    #: The inputs that `SettingsInputs` generated, which depend on the chosen driver.
    settings_inputs: tuple[str, ...] = ()

    actor: User

    labels = PairsField(help_text="For finding this in Moorage, as with ?labelSelector=team=web.")
    annotations = PairsField()
    shown_version = forms.IntegerField(widget=forms.HiddenInput, required=False)

    def __init__(self, *args: Any, actor: User | None = None, **options: Any) -> None:
        super().__init__(*args, **options)
        obj = self.instance
        owner = obj.parent_field or "tenant"
        if actor:
            self.actor = actor
            self.fields.pop(owner, None)
        if not obj._state.adding:
            self.initial["shown_version"] = obj.resource_version
            for name in {"name", owner, *obj.fixed_fields} & self.fields.keys():
                self.fields[name].disabled = True
        for name, field in self.fields.items():
            if isinstance(field, forms.ModelChoiceField):
                self._limit_choices(name, field, is_owner=name == owner)

    def fill(self, obj: Any) -> None:
        """Copy the inputs that are not model fields onto the object."""

    def show(self, problems: Iterable[Problem]) -> None:
        """Attach the write path's problems to their inputs."""
        inputs = {path: name for name, path in self.problem_paths.items()}
        already_wrong = set(self.errors)
        for problem in problems:
            # A problem with one item of a list belongs to the list's input.
            within = (name for path, name in inputs.items() if f"{problem.field}.".startswith(f"{path}."))
            name = next(within, problem.field.partition(".")[0])
            if name not in already_wrong:
                self.add_error(name if name in self.fields else None, str(problem))

    def commit(self) -> Any:
        self.instance = writes.save(self.actor, self.instance, self.cleaned_data.get("shown_version"))
        return self.instance

    @property
    def main_fields(self) -> list[forms.BoundField]:
        folded = {*self.advanced, *(name for names in self.sections.values() for name in names)}
        return [field for field in self.visible_fields() if field.name not in folded]

    @property
    def folds(self) -> list[dict[str, Any]]:
        """The collapsible sections. The last one holds the advanced inputs."""
        return [self.fold(title, names) for title, names in {**self.sections, "More settings": self.advanced}.items()]

    def fold(self, title: str, names: Sequence[str]) -> dict[str, Any]:
        fields = [self[name] for name in dict.fromkeys(names) if name in self.fields and not self[name].is_hidden]
        is_open = title in self.open_sections or any(field.errors for field in fields)
        return {"title": title, "fields": fields, "is_open": is_open}

    def _post_clean(self) -> None:
        obj = construct_instance(self, self.instance, self._meta.fields)
        if (obj.parent_field or "tenant") in self.errors:
            return
        self.fill(obj)
        try:
            change = writes.check(self.actor, obj, self.cleaned_data.get("shown_version"))
        except Invalid as invalid:
            self.show(invalid.problems)
        except (Conflict, PermissionDenied) as refusal:
            self.add_error(None, str(refusal))
        else:
            if not self.errors:
                require_consent(self, change.old, obj)

    def _limit_choices(self, name: str, field: "forms.ModelChoiceField[Any]", is_owner: bool) -> None:
        model: type[Resource] = self.instance._meta.get_field(name).related_model
        field.error_messages = {**field.error_messages, "invalid_choice": no_such(model.noun(), "%(value)s")}
        field.empty_label = f"Choose a {model.noun()}"
        if is_owner or not getattr(self.instance, "tenant_id", None):
            # The tenant is itself being chosen, so the write path checks that the two agree.
            field.queryset = model.objects.for_user(self.actor).for_display()
            field.label_from_instance = _with_tenant  # type: ignore[method-assign]
        else:
            field.queryset = lookup.choices(self.actor, model, self.instance.tenant)
            field.to_field_name = "name"
            if current := getattr(self.instance, name, None):
                self.initial[name] = current.name
                if not (self.instance._state.adding or current.is_usable_by(self.actor)):  # they may still keep it
                    field.queryset = model.objects.filter(Q(pk=current.pk) | Q(pk__in=field.queryset.values("pk")))
            elif self.instance._state.adding and len(only := field.queryset[:2]) == 1:
                self.initial[name] = only[0].name


def _with_tenant(obj: Resource) -> str:
    return f"{obj.name} ({obj.owning_tenant})" if obj.owning_tenant else obj.name


def require_consent(form: forms.BaseForm, old: Resource | None, new: Resource) -> None:
    """If the edit destroys something, add a checkbox, and an error until it is ticked for exactly these losses."""
    lost = losses.of(old, new)
    if not lost:
        return
    digest = hashlib.sha256("\n".join(lost).encode()).hexdigest()[:16]
    if form.data.get(form.add_prefix(CONSENT)) == digest:
        return
    box = forms.CheckboxInput({"value": digest}, check_test=lambda value: False)  # an earlier tick does not count
    form.fields[CONSENT] = forms.BooleanField(label="Yes, remove what is named above", required=False, widget=box)
    form.order_fields([CONSENT])
    form.add_error(None, f"Saving removes {losses.as_text(lost)}. To go on, tick the box and save again.")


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
