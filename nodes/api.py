from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    Number,
    Object,
    Part,
    ReconciledStatus,
    Reference,
    ResourceSerializer,
    TenantSpec,
    Text,
    TextMap,
)
from console.core.api.views import Creatable, ReconciledViewSet, ResourceList

from .lifecycle import request_power
from .models import Node, NodeDriver, NodePool, NodeTemplate


def _unsupported(message: str, *fields: str) -> dict[str, str]:
    return dict.fromkeys(fields, message)


class NodeDriverSpec(Part):
    unsupported = _unsupported(
        "Only built-in drivers are supported.", "url", "checksum", "uiUrl", "externalId", "whitelistDomains"
    )

    displayName = Text(source="display_name")
    description = Text()
    builtin = Flag(read_only=True)
    active = Flag()


class NodeDriverSerializer(ResourceSerializer):
    spec = NodeDriverSpec(source="*")
    status = ReconciledStatus(source="*", read_only=True)


class NodeDriverViewSet(ReconciledViewSet):
    model = NodeDriver
    serializer_class = NodeDriverSerializer


class NodeTemplateSpec(TenantSpec):
    unsupported = _unsupported(
        "No available driver acts on this.",
        *("cloudCredentialName", "authCertificateAuthority", "authKey", "engineInstallURL", "dockerVersion"),
        *("engineOpt", "engineInsecureRegistry", "engineRegistryMirror", "engineLabel", "engineStorageDriver"),
        *("engineEnv", "useInternalIpAddress"),
    )

    displayName = Text(source="display_name")
    description = Text()
    driver = Reference(NodeDriver)
    config = Object(help_text="The settings that the driver declares.")


class NodeTemplateSerializer(ResourceSerializer):
    spec = NodeTemplateSpec(source="*")
    status = ReconciledStatus(source="*", read_only=True)


class NodeTemplateViewSet(Creatable, ReconciledViewSet):
    model = NodeTemplate
    serializer_class = NodeTemplateSerializer


class RolesSpec(TenantSpec):
    clusterName = Text(source="parent_name")
    displayName = Text(source="display_name")
    etcd = Flag()
    controlPlane = Flag(source="control_plane")
    worker = Flag()
    nodeTemplateName = Reference(NodeTemplate, source="template")


class NodePoolSpec(RolesSpec):
    unsupported = _unsupported("Set these on the nodes with kubectl.", "nodeLabels", "nodeAnnotations", "nodeTaints")

    hostnamePrefix = Text(source="hostname_prefix")
    quantity = Number()


class NodePoolStatus(ReconciledStatus):
    readyCount = Number(source="ready_count")


class NodePoolSerializer(ResourceSerializer):
    spec = NodePoolSpec(source="*")
    status = NodePoolStatus(source="*", read_only=True)


class NodePoolViewSet(Creatable, ReconciledViewSet):
    model = NodePool
    serializer_class = NodePoolSerializer


class NodeSpec(RolesSpec):
    unsupported = {
        "customConfig": "Existing hosts cannot be added. Give nodeTemplateName instead.",
        **_unsupported("Set these with kubectl.", "desiredNodeLabels", "desiredNodeAnnotations", "desiredNodeTaints"),
        **_unsupported("Cordon and drain with kubectl.", "desiredNodeUnschedulable", "nodeDrainInput"),
    }

    description = Text()
    requestedHostname = Text(source="requested_hostname")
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
    hostnameOverride = Text(source="name")
    role = serializers.ListField(child=Text(), source="roles")


class NodeStatus(ReconciledStatus):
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
