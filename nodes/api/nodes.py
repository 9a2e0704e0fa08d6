from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    Object,
    Part,
    Reference,
    ResourceSerializer,
    Text,
    TextMap,
)
from console.core.api.views import Creatable, ReconciledViewSet, ResourceList

from ..lifecycle import request_power
from ..models import Node, NodePool
from .roles import RolesSpec
from .runtime import RuntimeStatus


class NodeSpec(RolesSpec):
    unsupported = {
        **dict.fromkeys(
            ("desiredNodeLabels", "desiredNodeAnnotations", "desiredNodeTaints"), "Set these with kubectl."
        ),
        **dict.fromkeys(("desiredNodeUnschedulable", "nodeDrainInput"), "Cordon and drain with kubectl."),
    }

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
    powerState = Text(source="power")


class NodeSerializer(ResourceSerializer):
    spec = NodeSpec(source="*")
    status = NodeStatus(source="*", read_only=True)


class NodeViewSet(Creatable, ReconciledViewSet):
    model = Node
    serializer_class = NodeSerializer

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


class AllNodes(ResourceList):
    """Every node that you can see, in any cluster."""

    model = Node
    serializer_class = NodeSerializer
