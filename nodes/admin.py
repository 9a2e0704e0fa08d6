from urllib.parse import urlencode

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from console.core.admin_base import ReconciledAdmin

from .models import CloudCredential, Node, NodeDriver, NodePool, NodeTemplate
from .models.scheduling import CORDON, STOP_DRAIN, UNCORDON
from .pages.scheduling import command_each


@admin.register(NodeDriver)
class NodeDriverAdmin(ReconciledAdmin):
    list_display = ["name", "display_name", "phase", "builtin"]


@admin.register(CloudCredential)
class CloudCredentialAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "driver", "phase"]


@admin.register(NodeTemplate)
class NodeTemplateAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "driver", "phase"]


@admin.register(NodePool)
class NodePoolAdmin(ReconciledAdmin):
    list_display = ["name", "cluster", "phase", "template", "quantity", "ready_count"]
    status_fields = ("ready_count",)


@admin.register(Node)
class NodeAdmin(ReconciledAdmin):
    list_display = ["name", "cluster", "phase", "pool", "address"]
    status_fields = ("pool", "address", "power", "node_labels", "requested", "limits")
    actions = ["cordon", "uncordon", "drain", "stop_drain", *ReconciledAdmin.actions]

    @admin.action(description="Cordon selected nodes")
    def cordon(self, request: HttpRequest, queryset: QuerySet[Node]) -> None:
        command_each(request, queryset, CORDON)

    @admin.action(description="Uncordon selected nodes")
    def uncordon(self, request: HttpRequest, queryset: QuerySet[Node]) -> None:
        command_each(request, queryset, UNCORDON)

    @admin.action(description="Drain selected nodes…")
    def drain(self, request: HttpRequest, queryset: QuerySet[Node]) -> HttpResponse:
        query = {"node": [node.pk for node in queryset], "next": request.get_full_path()}
        return redirect(f"/nodes/_drain/?{urlencode(query, doseq=True)}")

    @admin.action(description="Stop draining selected nodes")
    def stop_drain(self, request: HttpRequest, queryset: QuerySet[Node]) -> None:
        command_each(request, queryset, STOP_DRAIN)
