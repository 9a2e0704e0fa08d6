from django.contrib import admin

from console.core.admin import ReconciledAdmin, ResourceAdmin

from .models import Community, EdgeCluster


@admin.register(EdgeCluster)
class EdgeClusterAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "phase", "cluster", "reported_at"]
    status_fields = ("token_expires_at", "enrolled_at", "reported_at")


@admin.register(Community)
class CommunityAdmin(ResourceAdmin):
    list_display = ["name", "tenant", "phase", "status_message"]
    status_fields = ("status_message",)
