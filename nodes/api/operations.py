"""The API of a cluster's operations: patch runs, reboots and key rotations."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action as route
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    ReconciledStatus,
    ResourceSerializer,
    StrictSerializer,
    TenantSpec,
    Text,
    TextList,
    Time,
)
from console.core.api.views import Creatable, ReconciledViewSet
from nodes.engine.operations import actions
from nodes.models import Operation

from .plans import ApproveInput, BasePlan


class OperationSpec(TenantSpec):
    action = Text(help_text="Patch, Reboot or RotateKeys.")
    nodes = TextList(source="node_names", help_text="For Patch and Reboot. By default, every node.")
    keys = TextList(help_text="For RotateKeys: authorities, serviceAccount or encryption. By default, all three.")


class OperationStep(StrictSerializer):
    title = Text()
    node = Text()
    interruptsAPI = Flag(source="interrupts_api", help_text="The Kubernetes API is unavailable during this step.")
    state = serializers.ChoiceField(["Pending", "Running", "Done", "Skipped", "Failed"])
    note = Text()


class OperationPlan(BasePlan):
    digest = Text(help_text="Empty until the plan has been made.")
    effects = TextList(help_text="What stops working, such as which kubeconfigs.")
    steps = OperationStep(many=True)


class OperationStatus(ReconciledStatus):
    plan = OperationPlan()
    stage = Text(source="progress.stage", help_text="How far the current step has come.")
    scheduled = Flag(help_text="The maintenance window started it.")
    hold = Text(help_text="Paused or Stopped, while it waits for `resume/`.")
    failure = Text()
    approvedAt = Time(source="approved_at")
    finishedAt = Time(source="finished_at")


class OperationSerializer(ResourceSerializer):
    spec = OperationSpec(source="*")
    status = OperationStatus(source="*", read_only=True)


ACCEPTED = {202: OperationSerializer}


class OperationViewSet(Creatable, ReconciledViewSet):
    model = Operation
    serializer_class = OperationSerializer

    @extend_schema(request=ApproveInput, responses=ACCEPTED)
    @route(detail=True, methods=["post"])
    def approve(self, request: Request, **_: str) -> Response:
        """Approve its plan."""
        given = self.read(ApproveInput)
        return self.accepted(actions.approve(self.user, self.get_object(), **given))

    @extend_schema(request=None, responses=ACCEPTED)
    @route(detail=True, methods=["post"])
    def pause(self, request: Request, **_: str) -> Response:
        """Pause it before its next step."""
        return self.accepted(actions.pause(self.user, self.get_object()))

    @extend_schema(request=None, responses=ACCEPTED)
    @route(detail=True, methods=["post"])
    def resume(self, request: Request, **_: str) -> Response:
        """Resume one that is paused, or that a failure stopped."""
        return self.accepted(actions.resume(self.user, self.get_object()))
