"""The Django admin, made to read through the access filter and write through the write path."""

from collections.abc import Callable
from typing import Any, cast

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.forms import ModelForm
from django.http import HttpRequest
from django.utils.decorators import method_decorator
from django.utils.html import format_html_join

from . import kinds
from .forms.base import CONSENT, ResourceForm
from .models import Reconciled, Resource, User
from .pages.once import once
from .resource import deletion, frozen, writes
from .values.problems import Conflict, Invalid


def user_of(request: HttpRequest) -> User:
    return cast(User, request.user)


@method_decorator(once, "changeform_view")
@method_decorator(once, "changelist_view")
@method_decorator(once, "delete_view")
class ResourceAdmin(admin.ModelAdmin[Any]):
    """The admin of one kind. Subclass it in the app's `admin` module, with `@admin.register(Model)`.

    A subclass sets only `list_display` and `status_fields`. The form comes from the model's `Kind`, rights come from
    `for_user` and not from Django's permissions, and saving and deleting go through the write path.
    """

    search_fields = ["name"]
    list_filter = ["phase"]
    #: Read-only status attributes to show beside the form. Never list a secret.
    status_fields: tuple[str, ...] = ()

    @property
    def kind(self) -> kinds.Kind:
        return kinds.of(self.model)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return self.model.objects.for_user(user_of(request)).for_display()

    def has_module_permission(self, request: HttpRequest) -> bool:
        return user_of(request).sees_whole_tenant or self.get_queryset(request).exists()

    def has_view_permission(self, request: HttpRequest, obj: Resource | None = None) -> bool:
        return True  # `get_queryset` decides which objects

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.kind.can_create and self.model.may_be_created_by(request.user)

    def has_change_permission(self, request: HttpRequest, obj: Resource | None = None) -> bool:
        if obj and (obj.deleted_at or frozen.reason(obj, "save")):
            return False
        return bool(self.kind.form) and self._may_change(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Resource | None = None) -> bool:
        return self._may_change(request, obj) and (obj is None or obj.is_deletable_by(user_of(request)))

    def _may_change(self, request: HttpRequest, obj: Resource | None) -> bool:
        user = user_of(request)
        if not obj:
            return user.is_staff or self.model.objects.for_user(user, "change").exists()
        return obj.is_accessible_to(user, "change") and not frozen.reason(obj, "change")

    def get_fields(self, request: HttpRequest, obj: Resource | None = None) -> Any:
        status = self.get_readonly_fields(request, obj)
        if not self.kind.form or (obj and not self.has_change_permission(request, obj)):
            return ["name", "labels", "annotations", *status]
        # The form is instantiated, since some forms add fields that depend on the chosen values.
        form = self.get_form(request, obj)(instance=obj, initial={**request.GET.dict(), **request.POST.dict()})
        return [*form.fields, *status]

    def get_readonly_fields(self, request: HttpRequest, obj: Resource | None = None) -> Any:
        return ("phase", *self.status_fields, "condition_list", "created_at") if obj else ()

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        if not self.kind.form or (obj and not self.has_change_permission(request, obj)):
            return super().get_form(request, obj, change, form=ModelForm, **options)
        # Django makes a new subclass for each request, so this user is not shared with another.
        base = self.kind.form(obj)
        form = cast(type[ResourceForm], super().get_form(request, obj, change, form=base, fields=base._meta.fields))
        form.actor = user_of(request)
        return form

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **options: Any) -> Any:
        admin_form = context["adminform"]
        if CONSENT in admin_form.form.fields:  # validation added it after the fields were listed
            admin_form.fieldsets = [(None, {"fields": [CONSENT]}), *admin_form.fieldsets]
        return super().render_change_form(request, context, *args, **options)

    def save_model(self, request: HttpRequest, obj: Resource, form: Any, change: bool) -> None:
        form.commit()

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        deleted, refusals = [], []
        for obj in objs:
            deleted += [f"{obj.noun().capitalize()} {obj}", *deletion.removed_with(obj)]
            try:
                deletion.check(user_of(request), obj)
            except (Conflict, PermissionDenied) as conflict:
                refusals.append(str(conflict))
        forbidden = {obj.noun() for obj in objs if not self.has_delete_permission(request, obj)}
        return deleted, {self.opts.verbose_name_plural: len(objs)}, forbidden, refusals

    def delete_model(self, request: HttpRequest, obj: Resource) -> None:
        if deletion.delete(user_of(request), obj):
            self.message_user(request, f"{obj} stays listed until all that it holds is removed.", messages.WARNING)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for obj in queryset:
            self.delete_model(request, obj)

    def act_on_each(self, request: HttpRequest, queryset: QuerySet[Any], act: Callable[[User, Any], object]) -> None:
        """Run an action of the list. One refusal does not stop the others."""
        for obj in queryset:
            try:
                act(user_of(request), obj)
            except (Conflict, Invalid, PermissionDenied) as refusal:
                self.message_user(request, f"{obj}: {refusal}", messages.ERROR)

    @admin.display(description="Conditions")
    def condition_list(self, obj: Resource) -> str:
        rows = ((entry["type"], entry["status"], entry["message"]) for entry in obj.conditions)
        return format_html_join("", "<div><b>{}</b>: {} {}</div>", rows) or "None"


class ReconciledAdmin(ResourceAdmin):
    """The admin of a `Reconciled` kind, which adds the Retry action."""

    actions = ["retry"]

    def has_retry_permission(self, request: HttpRequest) -> bool:
        return self._may_change(request, None)

    @admin.action(description="Retry selected %(verbose_name_plural)s", permissions=["retry"])
    def retry(self, request: HttpRequest, queryset: QuerySet[Reconciled]) -> None:
        self.act_on_each(request, queryset, writes.retry)
