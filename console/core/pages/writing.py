"""The pages that create, edit, delete and retry."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from console.core.forms import ResourceForm
from console.core.models import Resource
from console.core.resource import deletion, writes
from console.core.values.problems import Conflict

from . import shown
from .base import ActionPage, KindPage
from .frame import trail


class FormPage(KindPage):
    template_name = "resource/form.html"

    def subject(self) -> Resource:
        raise NotImplementedError

    def make_form(self, obj: Resource, data: Any = None) -> ResourceForm:
        if self.kind.form is None:
            raise Http404
        return self.kind.form(obj)(data, instance=obj, actor=self.user)

    def saved(self, obj: Any) -> HttpResponse:
        return redirect(obj)

    def show(self, form: ResourceForm, **context: Any) -> HttpResponse:
        obj = form.instance
        is_new = obj._state.adding
        defaults = {
            "form": form,
            "heading": f"New {self.kind.noun}" if is_new else f"Edit {obj.name}",
            "submit": f"Create {self.kind.noun}" if is_new else "Save",
            "trail": trail(self.kind, obj.parent, None if is_new else obj),
            "cancel_url": self.list_url(obj.parent) if is_new else obj.url(),
        }
        page = self.get_context_data(**{**defaults, **context})
        return self.render_to_response(page, status=400 if form.is_bound else 200)

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self.show(self.make_form(self.subject()))

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        with writes.tenant_lock(self.subject()):
            form = self.make_form(self.subject(), request.POST)
            shown.require_present(request)  # checked again, now that the lock is held
            if form.is_valid():
                return self.saved(form.commit())
        return self.show(form)


class CreatePage(FormPage):
    def shown_object(self) -> Resource | None:
        return self.scope.tenant if self.chooses_tenant else self.scope.parent

    def subject(self) -> Resource:
        obj = self.scope.new()
        if not self.scope.may_create():
            raise PermissionDenied(f"You may not create {self.kind.title.lower()} here.")
        return obj


class EditPage(FormPage):
    def subject(self) -> Resource:
        obj = self.scope.get(self.kwargs["name"])
        writes.require_change(self.user, obj)
        return obj


class DeletePage(KindPage):
    """Asks first. For an object that is already being deleted, it offers force."""

    template_name = "resource/delete.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        obj = self.object
        writes.require_change(self.user, obj)
        try:
            if obj.deleted_at:
                deletion.check_force(obj, self.user)
            else:
                deletion.check(self.user, obj)
        except Conflict as conflict:
            context["refusal"] = str(conflict)
        return super().get_context_data(
            object=obj,
            trail=trail(self.kind, obj.parent, obj),
            removed=deletion.removed_with(obj),
            needs_name=self._needs_name(),
            **context,
        )

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        obj = self.object
        writes.require_change(self.user, obj)
        if obj.deleted_at and not request.POST.get("force"):
            return redirect(obj)  # a second click, which must not turn into a force
        if self._needs_name() and request.POST.get("confirm", "").strip() != obj.name:
            return self.render_to_response(self.get_context_data(wrong_name=True), status=400)
        try:
            if request.POST.get("force"):
                leftovers = deletion.force(self.user, obj)
                messages.warning(request, f"Dropped {obj}. Left behind: {'; '.join(leftovers) or 'nothing'}.")
            elif deletion.delete(self.user, obj):
                return redirect(obj)
            else:
                messages.success(request, f"The {obj.noun()} {obj} is gone.")
        except Conflict as conflict:
            return self.render_to_response(self.get_context_data(refusal=str(conflict)), status=409)
        return redirect(self.list_url(obj.parent))

    def _needs_name(self) -> bool:
        return bool(self.object.deleted_at) or deletion.loses_data(self.object)


class RetryAction(ActionPage):
    def act(self, obj: Any) -> None:
        writes.retry(self.user, obj)
