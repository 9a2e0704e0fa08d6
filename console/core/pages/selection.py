"""Retry, label and delete for the selected rows of a list. Each object is written on its own."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme

from console.core.forms.fields import PairsField
from console.core.models import Reconciled, Resource
from console.core.resource import deletion, writes
from console.core.values import names
from console.core.values.problems import Conflict, Invalid

from .base import KindPage

MAX_SELECTED = 100
MAX_NAMED = 10


class SelectionPage(KindPage):
    """An action on selected rows. It takes their uids under the kind's lower-case name, and a return URL as `next`."""

    http_method_names = ["post"]

    @cached_property
    def objects(self) -> list[Any]:
        try:
            rows = self.scope.rows().filter(pk__in=self.request.POST.getlist(self.kind.model.__name__.lower()))
        except ValidationError:
            raise Http404 from None
        return list(rows[: MAX_SELECTED + 1])

    @cached_property
    def return_url(self) -> str:
        url = self.request.POST.get("next", "")
        return url if url.startswith("/") and url_has_allowed_host_and_scheme(url, None) else "/"

    @property
    def is_confirmed(self) -> bool:
        return "confirmed" in self.request.POST

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        if not 0 < len(self.objects) <= MAX_SELECTED:
            messages.error(request, f"Select between 1 and {MAX_SELECTED} {self.kind.title.lower()} that still exist.")
            return redirect(self.return_url)
        return self.respond()

    def respond(self) -> HttpResponse:
        raise NotImplementedError

    def render_confirmation(self, **context: Any) -> HttpResponse:
        page = self.get_context_data(objects=self.objects, return_url=self.return_url, **context)
        return self.render_to_response(page, status=400 if self.is_confirmed else 200)

    def apply_to_all(self, done: str, act: Callable[[Any], object]) -> HttpResponse:
        """Act on each object. One refusal does not stop the others, and the next page lists the results."""
        refusals = {obj: _error_of(act, obj) for obj in self.objects}
        if succeeded := [obj.name for obj, refusal in refusals.items() if not refusal]:
            messages.success(self.request, f"{done} {_join_first(succeeded, ', ')}.")
        if refused := [f"{obj}: {refusal}" for obj, refusal in refusals.items() if refusal]:
            messages.error(self.request, _join_first(refused, " "))
        return redirect(self.return_url)


class RetrySelection(SelectionPage):
    def respond(self) -> HttpResponse:
        return self.apply_to_all("Trying again:", self._retry)

    def _retry(self, obj: Reconciled) -> None:
        writes.retry(self.user, obj)


class LabelsForm(forms.Form):
    labels = PairsField(label="Set these labels", initial=[("", "")], validators=[names.validate_labels])
    remove = forms.CharField(label="Remove these keys", required=False, help_text="With commas between them.")

    def clean(self) -> None:
        if not self.errors and not any(self.cleaned_data.values()):
            raise ValidationError("Give a label to set, or a key to remove.")


class LabelSelection(SelectionPage):
    template_name = "resource/label_selection.html"

    def respond(self) -> HttpResponse:
        form = LabelsForm(self.request.POST if self.is_confirmed else None)
        if not form.is_valid():
            return self.render_confirmation(form=form)
        removed = form.cleaned_data["remove"].replace(",", " ").split()

        def relabel(obj: Resource) -> None:
            remaining = {key: value for key, value in obj.labels.items() if key not in removed}
            obj.labels = remaining | form.cleaned_data["labels"]

        return self.apply_to_all("Labelled", lambda obj: writes.edit(self.user, obj, relabel))


class DeleteSelection(SelectionPage):
    """Asks for confirmation, and for the typed name of each object whose data would be lost."""

    template_name = "resource/delete_selection.html"

    def respond(self) -> HttpResponse:
        entries = [self._entry(obj) for obj in self.objects]
        going = [entry for entry in entries if not entry["refusal"]]
        if self.is_confirmed and not any(entry["is_unconfirmed"] for entry in going):
            return self.apply_to_all("Asked to delete", self._delete)
        refused = [entry for entry in entries if entry["refusal"]]
        verbs = {entry["object"].delete_verb for entry in going}
        return self.render_confirmation(
            verb=verbs.pop() if len(verbs) == 1 else "Delete",
            going=going,
            refused=refused,
            is_confirmed=self.is_confirmed,
        )

    def _entry(self, obj: Resource) -> dict[str, Any]:
        if refusal := _error_of(self._check, obj):
            return {"object": obj, "refusal": refusal}
        return {
            "object": obj,
            "refusal": "",
            "removed": deletion.removed_with(obj),
            "needs_name": deletion.loses_data(obj),
            "typed": self._typed(obj),
            "is_unconfirmed": self._is_unconfirmed(obj),
        }

    def _typed(self, obj: Resource) -> str:
        return self.request.POST.get(f"confirm-{obj.pk}", "").strip()

    def _is_unconfirmed(self, obj: Resource) -> bool:
        return deletion.loses_data(obj) and self._typed(obj) != obj.name

    def _check(self, obj: Resource) -> None:
        writes.require_change(self.user, obj)
        if obj.deleted_at:
            raise Conflict("It is being deleted already.")
        deletion.check(self.user, obj)

    def _delete(self, obj: Resource) -> None:
        self._check(obj)
        if self._is_unconfirmed(obj):  # it was in use, so not asked about, until an earlier object was deleted
            raise Conflict("Its name was not typed.")
        deletion.delete(self.user, obj)


def _error_of(act: Callable[[Any], object], obj: Resource) -> str:
    try:
        act(obj)
    except (Conflict, Invalid, PermissionDenied, Http404) as refusal:
        return str(refusal)
    return ""


def _join_first(texts: list[str], separator: str) -> str:
    more = f" ({len(texts) - MAX_NAMED} more)" if len(texts) > MAX_NAMED else ""
    return separator.join(texts[:MAX_NAMED]) + more
