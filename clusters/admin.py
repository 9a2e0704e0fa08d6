from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from console.core.admin import ReconciledAdmin, ResourceAdmin, user_of

from .forms.engine import form_for
from .kubectl.issuing import reveal
from .models import AccessGrant, Cluster, ClusterTemplate, KubectlToken, PublicEndpoint, providers


@admin.register(Cluster)
class ClusterAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "phase", "provider_name", "running_version", "ready_node_count", "node_count"]
    status_fields = ("api_endpoint", "running_version", "capacity", "allocatable", "template", "template_revision")

    class Media:
        js = ["moorage/choose.js"]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any) -> Any:
        """On the Add page, the inputs depend on the chosen provider."""
        if obj:
            return super().get_form(request, obj, change, **options)
        offered = providers.with_forms()
        chosen = offered.get(request.POST.get("provider", request.GET.get("provider", "")))
        base = (chosen.form() if chosen else None) or form_for(None)
        form: Any = admin.ModelAdmin.get_form(self, request, None, change, form=base, fields=base._meta.fields)
        choices = [("", "Built by Moorage, or imported")]
        choices += [(name, provider.title) for name, provider in offered.items()]
        choice = forms.ChoiceField(choices=choices, required=False, widget=forms.Select({"data-parameter": "provider"}))
        form.base_fields, form.actor = {"provider": choice, **form.base_fields}, user_of(request)
        return form


@admin.register(ClusterTemplate)
class ClusterTemplateAdmin(ResourceAdmin):
    list_display = ["name", "tenant", "latest_revision", "description"]
    list_filter = []
    status_fields = ("latest_revision",)


@admin.register(AccessGrant)
class AccessGrantAdmin(ReconciledAdmin):
    list_display = ["name", "cluster", "phase", "last_issued_at"]
    status_fields = ("cluster", "binding_name", "last_issued_at")


@admin.register(KubectlToken)
class KubectlTokenAdmin(ResourceAdmin):
    list_display = ["name", "user", "cluster_name", "description", "expires_at", "last_used_at"]
    list_filter = []
    status_fields = ("user", "server", "expires_at", "last_used_at")

    def response_add(self, request: HttpRequest, obj: KubectlToken, post_url_continue: Any = None) -> HttpResponse:
        return reveal(request, obj)


@admin.register(PublicEndpoint)
class PublicEndpointAdmin(admin.ModelAdmin[PublicEndpoint]):
    list_display = ["owner", "namespace", "cluster", "source", "addresses", "port", "protocol", "hostname", "path"]
    list_filter = ["source"]
    search_fields = ["owner", "namespace", "hostname"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[PublicEndpoint]:
        return PublicEndpoint.objects.filter(cluster__in=Cluster.objects.for_user(user_of(request)))

    def has_view_permission(self, request: HttpRequest, obj: PublicEndpoint | None = None) -> bool:
        return Cluster.objects.for_user(user_of(request)).exists()
