"""The quota editor. The server renders it after each keystroke, so its hints follow the write path's rules."""

from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import ProhibitNullCharactersValidator

from console.core.values.problems import Invalid
from tenancy.projects import usage
from tenancy.quota import typos
from tenancy.values import amounts, container_defaults
from tenancy.values.amounts import Hard
from tenancy.values.quota_rules import Limits

#: The header of a POST that only re-renders the editor.
PREVIEW_HEADER = "X-Quota-Preview"
#: By cluster: each resource with its quantity, as typed.
Typed = dict[str, list[tuple[str, str]]]


@dataclass(frozen=True)
class Row:
    resource: str
    quantity: str
    hint: str
    is_wrong: bool = False
    is_required: bool = False


def rows_for(typed: list[tuple[str, str]], free: Hard, taken: Hard, saved: Hard) -> list[Row]:
    """Returns the typed rows, then a row for each other resource that the parent limits, then an empty row."""
    available, in_use = amounts.by_key(free), amounts.by_key(taken)
    pairs = list(typed)
    while pairs and pairs[-1] == ("", ""):
        pairs.pop()
    present = {amounts.key(name.strip()) for name, _ in pairs}
    offered = free or ({} if pairs else usage.TITLES)
    pairs += [(name, "") for name in usage.in_order(offered) if amounts.key(name) not in present]
    shown = [*pairs[: amounts.MAX_RESOURCES + 1], ("", "")]
    return [_row(name, text, available, in_use, saved) for name, text in shown]


def _question(name: str, text: str, saved: Hard) -> str:
    """Asks about a probable typo, unless that value is already saved."""
    return "" if saved.get(name.strip()) == text.strip() else typos.question(name, text)


def _row(name: str, text: str, available: dict[str, int], in_use: dict[str, int], saved: Hard) -> Row:
    if question := _question(name, text, saved):
        return Row(name, text, question, is_wrong=True)
    try:
        requested = amounts.by_key(amounts.clean({name: typos.strip_cores(name, text)}, ""))
    except Invalid as invalid:
        return Row(name, text, invalid.problems[0].message, is_wrong=True)
    key = next(iter(requested), amounts.key(name.strip()))
    amount, free, used = requested.get(key), available.get(key), in_use.get(key, 0)
    show = partial(amounts.format_exact, key)
    if amount is not None and amount < used:
        return Row(name, text, f"{show(used)} is in use", is_wrong=True, is_required=free is not None)
    if free is None and amount is None:
        return Row(name, text, "No limit" if name else "")
    if free is None:
        return Row(name, text, f"{show(used)} is in use" if used else "")
    if amount is None:
        return Row(name, text, f"{show(free)} is free", is_required=True)
    if amount > free:
        return Row(name, text, f"Only {show(free)} is free", is_wrong=True, is_required=True)
    return Row(name, text, f"Leaves {show(free - amount)} of the {show(free)} that is free", is_required=True)


class EditorWidget(forms.Widget):
    """A widget with several inputs, whose value is a dict."""

    def format_value(self, value: Any) -> Any:
        return value

    def value_omitted_from_data(self, data: Any, files: Any, name: str) -> bool:
        return False


class QuotaWidget(EditorWidget):
    template_name = "tenancy/quota_editor.html"

    #: What is free on each cluster that may be chosen, and what is in use there already.
    free: Limits = {}
    taken: Limits = {}
    #: The limits as they are stored.
    saved: Limits = {}
    #: For a namespace: there is one cluster, under the key "", and no checkbox.
    is_single = False

    class Media:
        css = {"all": ["moorage/quota.css"]}
        js = [forms.Script(path, defer=True) for path in ("vendor/idiomorph/idiomorph.min.js", "moorage/quota.js")]

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        typed: Typed = value or {}
        groups = []
        for cluster in sorted(self.free if self.is_single else {*self.free, *typed}):
            is_chosen = self.is_single or cluster in typed
            free, taken, saved = (limits.get(cluster, {}) for limits in (self.free, self.taken, self.saved))
            rows = rows_for(typed.get(cluster, []), free, taken, saved) if is_chosen else []
            groups.append({"cluster": cluster, "is_chosen": is_chosen, "rows": rows})
        extra = {"groups": groups, "is_single": self.is_single, "resources": amounts.STANDARD}
        return {**super().get_context(name, value, attrs), **extra}

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Typed:
        typed = {}
        for cluster in [""] if self.is_single else data.getlist(f"{name}-cluster"):
            resources = data.getlist(f"{name}-{cluster}-resource")
            quantities = data.getlist(f"{name}-{cluster}-quantity")
            typed[cluster] = list(zip_longest(resources, quantities, fillvalue=""))
        return typed


class LimitsField(forms.Field):
    """A project's `clusters`."""

    widget = QuotaWidget

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def prepare_value(self, value: Any) -> Typed:
        entries = (value or {}).items()
        return {cluster: entry if isinstance(entry, list) else _pairs(entry["hard"]) for cluster, entry in entries}

    def to_python(self, value: Typed | None) -> dict[str, Any]:
        ProhibitNullCharactersValidator()("".join(value or ()))
        saved = self.widget.saved
        return {cluster: {"hard": to_hard(pairs, saved.get(cluster, {}))} for cluster, pairs in (value or {}).items()}


class HardField(LimitsField):
    """A namespace's `hard`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.widget.is_single = True

    def prepare_value(self, value: Any) -> Typed:
        return value if value and "" in value else {"": _pairs(value or {})}

    def to_python(self, value: Typed | None) -> dict[str, Any]:
        return to_hard((value or {}).get("", []), self.widget.saved.get("", {}))


class DefaultsWidget(EditorWidget):
    template_name = "tenancy/defaults_editor.html"
    TITLES = {"cpu": "CPU", "memory": "Memory", "ephemeral-storage": "Ephemeral storage"}

    saved: container_defaults.Defaults = {}

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        rows = []
        for resource, title in self.TITLES.items():
            cells = [(kind, (value or {}).get(kind, {}).get(resource, "")) for kind in container_defaults.KINDS]
            rows.append((resource, title, cells))
        return {**super().get_context(name, value, attrs), "rows": rows}

    def value_from_datadict(self, data: Any, files: Any, name: str) -> container_defaults.Defaults:
        return {
            kind: {resource: data.get(f"{name}-{kind}-{resource}", "") for resource in self.TITLES}
            for kind in container_defaults.KINDS
        }


class DefaultsField(forms.Field):
    """The `container_defaults` of a project or a namespace."""

    widget = DefaultsWidget

    def __init__(self, **options: Any) -> None:
        super().__init__(label="For containers that set none", required=False, **options)

    def to_python(self, value: container_defaults.Defaults | None) -> container_defaults.Defaults:
        saved = self.widget.saved
        by_kind = {kind: to_hard(list(typed.items()), saved.get(kind, {})) for kind, typed in (value or {}).items()}
        return {kind: hard for kind, hard in by_kind.items() if hard}


def render_editor(form: forms.BaseForm) -> str:
    [editor] = (form[name] for name, field in form.fields.items() if isinstance(field, LimitsField))
    return editor.field.widget.render(editor.html_name, editor.value(), {"id": editor.auto_id})


def _pairs(hard: Hard) -> list[tuple[str, str]]:
    return [(name, hard[name]) for name in usage.in_order(hard)]


def to_hard(pairs: list[tuple[str, str]], saved: Hard) -> Hard:
    hard: Hard = {}
    for name, text in pairs:
        if text.strip():
            if name.strip() in hard:
                raise ValidationError("%(name)s is limited twice.", params={"name": name.strip()})
            if question := _question(name, text, saved):
                raise ValidationError("%(name)s: %(question)s", params={"name": name.strip(), "question": question})
            hard[name.strip()] = typos.strip_cores(name, text)
    return hard
