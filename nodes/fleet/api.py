from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    Number,
    ReconciledStatus,
    ResourceSerializer,
    StrictSerializer,
    TenantSpec,
    Text,
    TextList,
    Time,
)
from console.core.api.views import Creatable, ReconciledViewSet
from nodes.models import FleetUpdate
from nodes.values.fleet import STATES

from . import actions


class FleetUpdateSpec(TenantSpec):
    clusterSelector = Text(
        source="cluster_selector", help_text="A label selector. With a template, all its clusters by default."
    )
    templateName = Text(source="template_name", help_text="Give one of this, `kubernetesVersion` and `patch`.")
    templateRevision = Number(source="template_revision", allow_null=True, help_text="By default, the latest.")
    kubernetesVersion = Text(source="kubernetes_version")
    patch = Flag(help_text="Patch the clusters' hosts.")
    waveSizes = serializers.ListField(
        child=Number(), source="wave_sizes", required=False, help_text="The last one repeats. By default, [1, 5]."
    )
    stageLabel = Text(source="stage_label", help_text="Clusters go in the order of its values, and no wave mixes two.")
    soakSeconds = Number(source="soak_seconds", help_text="How long each wave must stay Ready. By default, 600.")
    timeoutSeconds = Number(source="timeout_seconds", help_text="For each cluster. By default, 7200.")


class UpdatedCluster(StrictSerializer):
    name = Text()
    wave = Number(help_text="From 1, or 0 for a cluster that is left out.")
    state = serializers.ChoiceField(STATES)
    message = Text(source="note")
    changes = TextList(source="plan.changes")
    steps = TextList(source="plan.steps")
    warnings = TextList(source="plan.warnings")


class FleetPlan(StrictSerializer):
    digest = Text()
    clusters = UpdatedCluster(many=True, source="targets")
    finishedWaves = Number(source="finished_waves")
    soaksUntil = Time(source="soaks_until")


class FleetUpdateStatus(ReconciledStatus):
    message = Text(source="status_message")
    plan = FleetPlan()
    finishedAt = Time(source="finished_at")


class FleetUpdateSerializer(ResourceSerializer):
    spec = FleetUpdateSpec(source="*")
    status = FleetUpdateStatus(source="*", read_only=True)


class FleetApproval(StrictSerializer):
    digest = Text(help_text="If given, the plan must not have changed since this was read.")


class FleetResumption(StrictSerializer):
    skipFailed = Flag(source="skip_failed", help_text="Go on without the clusters that failed, and do not retry them.")


ACCEPTED = {202: FleetUpdateSerializer}


class FleetUpdateViewSet(Creatable, ReconciledViewSet):
    model = FleetUpdate
    serializer_class = FleetUpdateSerializer

    @extend_schema(request=FleetApproval, responses=ACCEPTED)
    @action(detail=True, methods=["post"])
    def approve(self, request: Request, **_: Any) -> Response:
        """Approve the plans of all its clusters."""
        return self.accepted(actions.approve(self.user, self.get_object(), **self.read(FleetApproval)))

    @extend_schema(request=None, responses=ACCEPTED)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, **_: Any) -> Response:
        """Start no other cluster, and pause those that have started before their next step."""
        return self.accepted(actions.pause(self.user, self.get_object()))

    @extend_schema(request=FleetResumption, responses=ACCEPTED)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, **_: Any) -> Response:
        """Resume an update that is paused, or that a failure stopped."""
        return self.accepted(actions.resume(self.user, self.get_object(), **self.read(FleetResumption)))
