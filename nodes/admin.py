from django.contrib import admin

from console.core.admin_base import ReconciledAdmin

from .models import CloudCredential, Node, NodeDriver, NodePool, NodeTemplate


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
