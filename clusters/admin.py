from django.contrib import admin

from console.core.admin_base import ReconciledAdmin

from .models import AccessGrant, Cluster


@admin.register(Cluster)
class ClusterAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "phase", "provider_name", "running_version", "ready_node_count", "node_count"]
    status_fields = ("api_endpoint", "running_version", "capacity", "allocatable")


@admin.register(AccessGrant)
class AccessGrantAdmin(ReconciledAdmin):
    list_display = ["name", "cluster", "phase", "last_issued_at"]
    status_fields = ("cluster", "binding_name", "last_issued_at")
