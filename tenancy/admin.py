from functools import partial
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from console.core.admin import ReconciledAdmin, ResourceAdmin

from . import models
from .forms import quota
from .projects import lifecycle
from .quota import requests


class LockableAdmin(ReconciledAdmin):
    actions = ["retry", "lock", "unlock"]

    @admin.action(description="Lock selected %(verbose_name_plural)s")
    def lock(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self.act_on_each(request, queryset, partial(lifecycle.set_lock, locked=True))

    @admin.action(description="Unlock selected %(verbose_name_plural)s")
    def unlock(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self.act_on_each(request, queryset, partial(lifecycle.set_lock, locked=False))


class QuotaAdmin(LockableAdmin):
    def changeform_view(self, request: HttpRequest, object_id: str | None = None, *args: Any, **options: Any) -> Any:
        if quota.PREVIEW_HEADER not in request.headers:
            return super().changeform_view(request, object_id, *args, **options)
        obj = self.get_object(request, object_id) if object_id else None
        may_change = obj and self.has_change_permission(request, obj)
        if not (may_change if object_id else self.has_add_permission(request)):
            raise PermissionDenied
        return HttpResponse(quota.render_editor(self.get_form(request, obj)(request.POST, instance=obj)))


@admin.register(models.Project)
class ProjectAdmin(QuotaAdmin):
    list_display = ["name", "display_name", "tenant", "parent_project", "phase", "locked"]
    status_fields = ("locked", "allocated", "consumed")


@admin.register(models.Namespace)
class NamespaceAdmin(QuotaAdmin):
    list_display = ["name", "project", "cluster_name", "namespace", "phase"]
    status_fields = ("used", "adopted", "former_members")


@admin.register(models.ImageNamespace, models.ChartGroup)
class RegistrySpaceAdmin(LockableAdmin):
    list_display = ["name", "project", "prefix", "phase"]
    status_fields = ("prefix",)


@admin.register(models.App)
class AppAdmin(ReconciledAdmin):
    list_display = ["name", "project", "namespace_name", "source", "phase"]


@admin.register(models.NsEmigration)
class NsEmigrationAdmin(ReconciledAdmin):
    list_display = ["name", "project", "source_name", "destination_name", "phase"]
    status_fields = ("hard", "failure")


@admin.register(models.NamespaceGrant)
class NamespaceGrantAdmin(ResourceAdmin):
    list_display = ["name", "project", "user", "namespace", "expires_at"]
    status_fields = ("user", "namespace", "identity", "has_service_account", "last_issued_at", "expires_at")


@admin.register(models.Platform)
class PlatformAdmin(ResourceAdmin):
    list_display = ["name", "tenant", "administrators"]


@admin.register(models.ConfigMap)
class ConfigMapAdmin(ResourceAdmin):
    list_display = ["name", "tenant", "size", "created_at"]


@admin.register(models.ServiceAccount)
class ServiceAccountAdmin(ResourceAdmin):
    list_display = ["name", "tenant", "project", "role", "phase"]
    status_fields = ("user_name",)


@admin.register(models.QuotaRequest)
class QuotaRequestAdmin(ResourceAdmin):
    list_display = ["name", "project", "summary", "requested_by", "phase"]
    status_fields = ("summary", "requested_by", "decided_by", "comment")
    actions = ["approve", "decline"]

    @admin.action(description="Approve selected %(verbose_name_plural)s")
    def approve(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self.act_on_each(request, queryset, requests.approve)

    @admin.action(description="Decline selected %(verbose_name_plural)s")
    def decline(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        self.act_on_each(request, queryset, requests.decline)
