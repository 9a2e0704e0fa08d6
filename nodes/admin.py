from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect

from clusters.admin import ClusterAdmin
from clusters.models import Cluster
from console.core.admin import ReconciledAdmin, ResourceAdmin, user_of

from .check.actions import request_check
from .engine.certificates import renewal
from .engine.upgrade import actions as upgrade_actions
from .fleet import actions as fleet_actions
from .models import (
    AddOn,
    CloudCredential,
    ClusterCheck,
    EtcdCluster,
    FleetUpdate,
    KubernetesRelease,
    Node,
    NodeDriver,
    NodePool,
    NodeTemplate,
    Operation,
    ReleaseSource,
    Snapshot,
)
from .models.scheduling import CORDON, STOP_DRAIN, UNCORDON
from .pages.scheduling import request_and_report
from .pages.templates import test_and_report
from .pools import actions as pool_actions
from .templates import checks, rotation


@admin.register(FleetUpdate)
class FleetUpdateAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "description", "phase", "finished_at"]
    status_fields = ("description", "status_message", "acting_user", "finished_at")
    actions = ["retry", "pause", "resume"]

    @admin.action(description="Pause selected %(verbose_name_plural)s", permissions=["retry"])
    def pause(self, request: HttpRequest, queryset: QuerySet[FleetUpdate]) -> None:
        self.act_on_each(request, queryset, fleet_actions.pause)

    @admin.action(description="Resume selected %(verbose_name_plural)s", permissions=["retry"])
    def resume(self, request: HttpRequest, queryset: QuerySet[FleetUpdate]) -> None:
        self.act_on_each(request, queryset, fleet_actions.resume)


@admin.register(NodeDriver)
class NodeDriverAdmin(ReconciledAdmin):
    list_display = ["name", "display_name", "phase", "builtin"]


@admin.register(CloudCredential)
class CloudCredentialAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "driver", "phase"]
    actions = ["test", *ReconciledAdmin.actions]

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **options: Any) -> HttpResponse:
        """Verify a rotation with the provider before the admin's transaction begins."""
        obj = self.get_object(request, object_id) if request.method == "POST" else None
        if obj and self.has_change_permission(request, obj):
            form = self.get_form(request, obj, change=True)(request.POST, instance=obj)
            if form.is_valid() and (refusal := rotation.why_refused(form.instance)):
                self.message_user(request, f"Nothing was saved. {refusal}", messages.ERROR)
                return HttpResponseRedirect(request.path)
        return super().change_view(request, object_id, *args, **options)

    @admin.action(description="Test selected credentials")
    def test(self, request: HttpRequest, queryset: QuerySet[CloudCredential]) -> None:
        for credential in queryset:
            test_and_report(request, user_of(request), credential)


@admin.register(NodeTemplate)
class NodeTemplateAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "driver", "phase"]
    status_fields = ("orphans",)
    actions = ["sweep", *ReconciledAdmin.actions]

    @admin.action(description="Check selected templates, and look for machines with no node")
    def sweep(self, request: HttpRequest, queryset: QuerySet[NodeTemplate]) -> None:
        self.act_on_each(request, queryset, checks.check_again)


@admin.register(NodePool)
class NodePoolAdmin(ReconciledAdmin):
    list_display = ["name", "cluster", "phase", "template", "quantity", "ready_count"]
    status_fields = ("ready_count", "outdated_nodes")
    actions = ["roll", "stop_roll", *ReconciledAdmin.actions]

    @admin.action(description="Replace the outdated nodes of selected pools")
    def roll(self, request: HttpRequest, queryset: QuerySet[NodePool]) -> None:
        self.act_on_each(request, queryset, pool_actions.approve)

    @admin.action(description="Stop replacing the nodes of selected pools")
    def stop_roll(self, request: HttpRequest, queryset: QuerySet[NodePool]) -> None:
        self.act_on_each(request, queryset, pool_actions.withdraw)


@admin.register(Node)
class NodeAdmin(ReconciledAdmin):
    list_display = ["name", "cluster", "phase", "pool", "address"]
    status_fields = ("pool", "address", "power", "virtual_address", "node_labels", "requested", "limits")
    actions = ["cordon", "uncordon", "drain", "stop_drain", *ReconciledAdmin.actions]

    @admin.action(description="Cordon selected nodes")
    def cordon(self, request: HttpRequest, queryset: QuerySet[Node]) -> None:
        request_and_report(request, queryset, CORDON)

    @admin.action(description="Uncordon selected nodes")
    def uncordon(self, request: HttpRequest, queryset: QuerySet[Node]) -> None:
        request_and_report(request, queryset, UNCORDON)

    @admin.action(description="Drain selected nodes…")
    def drain(self, request: HttpRequest, queryset: QuerySet[Node]) -> HttpResponse:
        query = {"node": [node.pk for node in queryset], "next": request.get_full_path()}
        return redirect(f"/nodes/_drain/?{urlencode(query, doseq=True)}")

    @admin.action(description="Stop draining selected nodes")
    def stop_drain(self, request: HttpRequest, queryset: QuerySet[Node]) -> None:
        request_and_report(request, queryset, STOP_DRAIN)


@admin.register(EtcdCluster)
class EtcdClusterAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "phase", "size"]
    status_fields = ("statuses", "size", "alarms", "checked_at")


@admin.register(AddOn)
class AddOnAdmin(ReconciledAdmin):
    list_display = ["name", "cluster", "phase", "source"]
    status_fields = ("workloads",)


@admin.register(Snapshot)
class SnapshotAdmin(ReconciledAdmin):
    list_display = ["name", "cluster", "phase", "taken_at", "object_count"]
    status_fields = ("taken_at", "location", "file_name", "size", "kubernetes_version", "counts")
    actions = ["restore", *ReconciledAdmin.actions]

    @admin.action(description="Restore the selected snapshot…")
    def restore(self, request: HttpRequest, queryset: QuerySet[Snapshot]) -> HttpResponse | None:
        if len(queryset) == 1:
            return redirect(queryset[0].url("restore"))
        messages.error(request, "Select one snapshot.")
        return None


@admin.register(ClusterCheck)
class ClusterCheckAdmin(ReconciledAdmin):
    list_display = ["name", "cluster", "phase", "finished_at"]
    status_fields = ("findings", "finished_at")


@admin.register(Operation)
class OperationAdmin(ReconciledAdmin):
    list_display = ["name", "cluster", "action", "phase", "finished_at"]
    status_fields = ("stored_plan", "approved_at", "hold", "failure", "finished_at")


@admin.register(ReleaseSource)
class ReleaseSourceAdmin(ResourceAdmin):
    list_display = ["name", "location", "description"]


@admin.register(KubernetesRelease)
class KubernetesReleaseAdmin(ResourceAdmin):
    list_display = ["name", "version", "end_of_life"]


admin.site.unregister(Cluster)


@admin.register(Cluster)
class EngineClusterAdmin(ClusterAdmin):
    actions = ["review", "pause", "resume", "rotate", "run_check", *ClusterAdmin.actions]

    @admin.action(description="Check selected clusters")
    def run_check(self, request: HttpRequest, queryset: QuerySet[Cluster]) -> None:
        self.act_on_each(request, queryset, request_check)

    @admin.action(description="Review the plan of the first selected cluster…")
    def review(self, request: HttpRequest, queryset: QuerySet[Cluster]) -> HttpResponse:
        return redirect(queryset[0].url())

    @admin.action(description="Pause the plans of selected clusters")
    def pause(self, request: HttpRequest, queryset: QuerySet[Cluster]) -> None:
        self.act_on_each(request, queryset, upgrade_actions.pause)

    @admin.action(description="Resume the plans of selected clusters")
    def resume(self, request: HttpRequest, queryset: QuerySet[Cluster]) -> None:
        self.act_on_each(request, queryset, upgrade_actions.resume)

    @admin.action(description="Rotate the certificates of selected clusters")
    def rotate(self, request: HttpRequest, queryset: QuerySet[Cluster]) -> None:
        self.act_on_each(request, queryset, partial(renewal.request_refresh, rotate=True))
