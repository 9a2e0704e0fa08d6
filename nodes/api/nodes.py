from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import Flag, Object, Part, Reference, ResourceSerializer, Text, TextMap
from console.core.api.views import Creatable, ReconciledViewSet, ResourceList
from console.core.resource import writes
from console.core.values.problems import Invalid, Problem, no_such
from nodes.filters import NodeFilter
from nodes.machines.power import request_power
from nodes.models import Node, NodePool
from nodes.models.scheduling import ACTIONS, CORDON, DRAIN, STOP_DRAIN, UNCORDON
from nodes.scheduling import commands
from nodes.values.drain import options

from .roles import RolesSpec
from .runtime import RuntimeStatus
from .scheduling import Drain, NodeAnswers, NodeDrainInput, NodeSchedulingSpec, NodeSelection


class NodeSpec(NodeSchedulingSpec, RolesSpec):
    description = Text()
    requestedHostname = Text(source="requested_hostname")
    customConfig = Object(
        source="custom_config", allow_null=True, help_text="For a host of your own. Its keys are write-only."
    )
    nodePoolName = Reference(NodePool, source="pool", read_only=True)
    imported = Flag(read_only=True)
    internalNodeSpec = Object(source="internal_spec", read_only=True)
    currentNodeLabels = TextMap(source="node_labels", read_only=True)
    currentNodeAnnotations = TextMap(source="node_annotations", read_only=True)


class RKENode(Part):
    address = Text()
    internalAddress = Text(source="internal_address")
    port = Text(source="ssh_port")
    user = Text(source="ssh_user")
    hostKey = Text(source="host_key")
    bastionHostKey = Text(source="bastion_host_key")
    hostnameOverride = Text(source="name")
    role = serializers.ListField(child=Text(), source="roles")


class NodeStatus(RuntimeStatus):
    nodeName = Text(source="node_name")
    internalNodeStatus = Object(source="internal_status")
    requested = TextMap()
    limits = TextMap()
    nodeTemplateSpec = Object(source="template_snapshot", allow_null=True)
    rkeNode = RKENode(source="*")
    nodeLabels = TextMap(source="node_labels")
    nodeAnnotations = TextMap(source="node_annotations")
    nodeTaints = serializers.ListField(child=Object(), source="taints")
    standing = Text(help_text="For an etcd or control-plane node: Joining, Serving, Retiring or Left.")
    loadBalancerState = serializers.SerializerMethodField(help_text="Waiting, Active, Standby or Down, if it is one.")
    powerState = Text(source="power")
    drain = Drain(allow_null=True, help_text="The last drain, until the node is uncordoned.")

    def get_loadBalancerState(self, node: Node) -> str:
        return node.balancer.state if node.load_balancer else ""


class NodeSerializer(ResourceSerializer):
    spec = NodeSpec(source="*")
    status = NodeStatus(source="*", read_only=True)


class NodeViewSet(Creatable, ReconciledViewSet):
    model = Node
    serializer_class = NodeSerializer
    filterset_class = NodeFilter

    @extend_schema(request=None, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def poweron(self, request: Request, **_: Any) -> Response:
        """Start the node's machine."""
        return self.accepted(request_power(self.user, self.get_object(), on=True))

    @extend_schema(request=None, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def poweroff(self, request: Request, **_: Any) -> Response:
        """Cut the machine's power, with no shutdown."""
        return self.accepted(request_power(self.user, self.get_object(), on=False))

    @extend_schema(request=None, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def cordon(self, request: Request, **_: Any) -> Response:
        """Keep new pods off the node."""
        return self.accepted(commands.request(self.user, self.get_object(), CORDON))

    @extend_schema(request=None, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def uncordon(self, request: Request, **_: Any) -> Response:
        """Let the node take pods again. This ends a drain."""
        return self.accepted(commands.request(self.user, self.get_object(), UNCORDON))

    @extend_schema(request=NodeDrainInput, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def drain(self, request: Request, **_: Any) -> Response:
        """Cordon the node and evict its pods. The options are for this drain, over the node's own."""
        node = self.get_object()
        writes.require_change(self.user, node)
        try:
            stated = options.stated(dict(request.data), "")
        except Invalid as invalid:
            raise Invalid(*(Problem(each.field.lstrip("."), each.message) for each in invalid.problems)) from None
        return self.accepted(commands.request(self.user, node, DRAIN, stated))

    @extend_schema(request=None, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def stopdrain(self, request: Request, **_: Any) -> Response:
        """Evict no more pods. The node stays cordoned."""
        return self.accepted(commands.request(self.user, self.get_object(), STOP_DRAIN))

    @extend_schema(request=NodeSelection, responses={202: NodeAnswers})
    @action(detail=False, methods=["post"], url_path="_selection")  # no name starts with an underscore
    def selection(self, request: Request, **_: Any) -> Response:
        """Cordon, uncordon, drain or stop draining several nodes. Each answers for itself."""
        assert self.scope.parent
        writes.require_change(self.user, self.scope.parent)
        body = NodeSelection(data=dict(request.data))
        body.is_valid(raise_exception=True)
        asked = body.validated_data
        stated = options.stated(asked.get("nodeDrainInput"), "nodeDrainInput")
        nodes = {node.name: node for node in self.scope.rows().filter(name__in=asked["nodes"])}
        if unknown := [name for name in asked["nodes"] if name not in nodes]:
            raise Invalid(*(Problem("nodes", no_such(Node.noun(), name)) for name in unknown))
        answers = commands.request_each(self.user, nodes.values(), ACTIONS[asked["action"]], stated)
        return Response(NodeAnswers({"items": answers}).data, status=202)


class AllNodes(ResourceList):
    """Every node that you can see, in any cluster."""

    model = Node
    serializer_class = NodeSerializer
    filterset_class = NodeFilter
