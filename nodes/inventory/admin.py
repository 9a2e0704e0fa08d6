from django.contrib import admin

from console.core.admin import ReconciledAdmin, ResourceAdmin

from .models import Group, Host, HostCluster, Location


@admin.register(Location)
class LocationAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "host_count", "health"]
    list_filter = []
    status_fields = ("host_counts", "statuses")


@admin.register(Group)
class GroupAdmin(ResourceAdmin):
    list_display = ["name", "tenant", "location", "managed_by"]
    list_filter = []
    status_fields = ("cluster_names", "statuses")


@admin.register(HostCluster)
class HostClusterAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "location", "phase", "host_count"]
    status_fields = ("host_counts", "statuses")


@admin.register(Host)
class HostAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "location", "phase", "fqdn", "host_cluster", "holder"]
    search_fields = ["name", "fqdn"]
    status_fields = ("holder", "pinned_fingerprint", "statuses")
