from typing import Any

from asgiref.sync import async_to_sync
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import ValidationError

from clusters.values.kubelet import KubeletSettings
from console.core.api.serializers import (
    Flag,
    Number,
    Object,
    ReconciledStatus,
    Reference,
    ResourceSerializer,
    StrictSerializer,
    TenantSpec,
    Text,
    TextList,
)
from console.core.api.views import Creatable, ReconciledViewSet
from nodes.models import NodePool, NodeTemplate
from nodes.models.pools import MAX_NODES
from nodes.models.roles import NO_ROLE, ROLE_FIELDS
from nodes.pools import actions
from nodes.pools.roll_plan import RollPlan

from .plans import PATCH_HELP, PoolPlan
from .scheduling import PoolSchedulingSpec


class RolesSpec(TenantSpec):
    """The fields that the specs of a pool and of a node share."""

    clusterName = Text(source="parent_name")
    displayName = Text(source="display_name")
    etcd = Flag()
    controlPlane = Flag(source="control_plane")
    worker = Flag(help_text="True by default where no other role is.")
    loadBalancer = Flag(source="load_balancer", help_text="Needs the cluster's `rkeConfig.loadBalancerVip`.")
    nodeTemplateName = Reference(NodeTemplate, source="template")

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        is_new = self.context["edited"]._state.adding
        if is_new and values.get("worker") is False and not any(values.get(role) for role in ROLE_FIELDS):
            raise ValidationError({"worker": NO_ROLE})
        return super().validate(values)


class NodePoolSpec(RolesSpec, PoolSchedulingSpec):
    hostnamePrefix = Text(source="hostname_prefix")
    quantity = Number()
    kubeletConfig = Object(
        KubeletSettings,
        source="kubelet_config",
        allow_null=True,
        help_text="Running nodes get a change through the cluster's plan.",
    )
    maxSurge = Number(source="max_surge", help_text="Extra machines while nodes are replaced.")
    deleteNotReadyAfterSecs = Number(source="delete_not_ready_after", help_text="0 turns repair off.")
    maxUnhealthyPercent = Number(
        source="max_unhealthy_percent", help_text="Repair stops while more than this share of the nodes is unhealthy."
    )
    minQuantity = Number(source="min_quantity", allow_null=True)
    maxQuantity = Number(source="max_quantity", allow_null=True, help_text="Null turns autoscaling off.")
    scaleDownAfterSecs = Number(source="scale_down_after", help_text="How long a node stays empty before its removal.")


class NodePoolStatus(ReconciledStatus):
    readyCount = Number(source="ready_count")
    outdatedNodes = serializers.DictField(child=TextList(), source="outdated_nodes", help_text="What differs, by node.")
    templateDigest = Text(source="template.digest", help_text="Give this to `roll/`.")
    rolling = Flag(source="is_rolling")


class PoolPlanInput(StrictSerializer):
    spec = Object(NodePoolSpec, help_text=PATCH_HELP)


class ShrinkInput(StrictSerializer):
    nodes = serializers.ListField(child=serializers.CharField(), min_length=1, max_length=MAX_NODES)


class RollInput(StrictSerializer):
    templateDigest = Text(help_text="If given, the template must not have changed since this was read.")
    planDigest = Text(help_text="From `plan/`. If given, the roll stops at any blocker that the plan did not list.")
    now = Flag(help_text="Start it now, and not only in the cluster's maintenance window.")


class NodePoolSerializer(ResourceSerializer):
    spec = NodePoolSpec(source="*")
    status = NodePoolStatus(source="*", read_only=True)


class NodePoolViewSet(Creatable, ReconciledViewSet):
    model = NodePool
    serializer_class = NodePoolSerializer

    @extend_schema(request=ShrinkInput, responses={202: NodePoolSerializer})
    @action(detail=True, methods=["post"])
    def shrink(self, request: Request, **_: Any) -> Response:
        """Drain and remove these nodes, and lower the quantity by as many. It is safe to repeat."""
        return self.accepted(actions.shrink(self.user, self.get_object(), self.read(ShrinkInput)["nodes"]))

    @extend_schema(request=RollInput, responses={202: NodePoolSerializer})
    @action(detail=True, methods=["post"])
    def roll(self, request: Request, **_: Any) -> Response:
        """Approve replacing the nodes in `status.outdatedNodes`."""
        data = self.read(RollInput)
        digests = data.get("templateDigest", ""), data.get("planDigest", "")
        return self.accepted(actions.approve(self.user, self.get_object(), *digests, now=data.get("now", False)))

    @extend_schema(request=PoolPlanInput, responses=PoolPlan)
    @action(detail=True, methods=["post"])
    def plan(self, request: Request, **_: Any) -> Response:
        """Preview a roll: the nodes to replace, their order, and what would block their drains. It changes nothing."""
        with self.preview_with(self.read(PoolPlanInput).get("spec", {})) as pool:
            roll_plan = RollPlan.of(pool)
        return Response(PoolPlan(async_to_sync(roll_plan.with_blockers)()).data)

    @extend_schema(request=None, responses={202: NodePoolSerializer})
    @action(detail=True, methods=["post"])
    def stoproll(self, request: Request, **_: Any) -> Response:
        """Withdraw the approval of a roll. A node that is already being deleted is still removed."""
        return self.accepted(actions.withdraw(self.user, self.get_object()))
