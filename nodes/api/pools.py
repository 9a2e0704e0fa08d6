from typing import Any

from asgiref.sync import async_to_sync
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import Flag, Number, Part, ReconciledStatus, ResourceSerializer, Text, TextList
from console.core.api.views import Creatable, ReconciledViewSet
from nodes.models import NodePool
from nodes.models.pools import MAX_NODES
from nodes.pools import actions
from nodes.pools.replacement import Replacement

from .plans import PlanInput, PoolPlan
from .roles import RolesSpec
from .scheduling import PoolSchedulingSpec


class NodePoolSpec(RolesSpec, PoolSchedulingSpec):
    hostnamePrefix = Text(source="hostname_prefix")
    quantity = Number()
    maxSurge = Number(source="max_surge", help_text="Extra machines while nodes are replaced.")
    deleteNotReadyAfterSecs = Number(source="delete_not_ready_after", help_text="0 turns repair off.")
    maxUnhealthyPercent = Number(source="max_unhealthy_percent", help_text="Repair stops above this.")
    minQuantity = Number(source="min_quantity", allow_null=True)
    maxQuantity = Number(source="max_quantity", allow_null=True, help_text="Null turns autoscaling off.")
    scaleDownAfterSecs = Number(source="scale_down_after", help_text="How long a node stays empty before it goes.")


class NodePoolStatus(ReconciledStatus):
    readyCount = Number(source="ready_count")
    outdatedNodes = serializers.DictField(child=TextList(), source="outdated_nodes", help_text="What differs, by node.")
    templateDigest = Text(source="template.digest", help_text="Give this to `roll/`.")
    rolling = Flag(source="is_rolling")


class ShrinkInput(Part):
    nodes = serializers.ListField(child=serializers.CharField(), min_length=1, max_length=MAX_NODES)


class RollInput(Part):
    templateDigest = Text(help_text="If given, the template must not have changed since this was read.")
    planDigest = Text(help_text="From `plan/`. If given, the roll stops when something else gets in its way.")


class NodePoolSerializer(ResourceSerializer):
    spec = NodePoolSpec(source="*")
    status = NodePoolStatus(source="*", read_only=True)


class NodePoolViewSet(Creatable, ReconciledViewSet):
    model = NodePool
    serializer_class = NodePoolSerializer

    @extend_schema(request=ShrinkInput, responses={202: NodePoolSerializer})
    @action(detail=True, methods=["post"])
    def shrink(self, request: Request, **_: Any) -> Response:
        """Drain and remove these nodes, and lower the quantity by as many. Asking again changes nothing."""
        return self.accepted(actions.shrink(self.user, self.get_object(), self.read(ShrinkInput)["nodes"]))

    @extend_schema(request=RollInput, responses={202: NodePoolSerializer})
    @action(detail=True, methods=["post"])
    def roll(self, request: Request, **_: Any) -> Response:
        """Consent to replacing the nodes in `status.outdatedNodes`."""
        given = self.read(RollInput)
        digests = (given.get(key, "") for key in ("templateDigest", "planDigest"))
        return self.accepted(actions.approve(self.user, self.get_object(), *digests))

    @extend_schema(request=PlanInput, responses=PoolPlan)
    @action(detail=True, methods=["post"])
    def plan(self, request: Request, **_: Any) -> Response:
        """Which nodes a roll would replace, in which order, and what would hold up their drains. Changes nothing."""
        with self.supposing(self.read(PlanInput).get("spec", {})) as pool:
            found = Replacement.of(pool)
        return Response(PoolPlan(async_to_sync(found.rehearsed)()).data)

    @extend_schema(request=None, responses={202: NodePoolSerializer})
    @action(detail=True, methods=["post"])
    def stoproll(self, request: Request, **_: Any) -> Response:
        """Withdraw that consent. A node that is already leaving still goes."""
        return self.accepted(actions.withdraw(self.user, self.get_object()))
