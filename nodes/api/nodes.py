from typing import Any

import django_filters as filters
from django.db.models import QuerySet
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    Object,
    ReconciledStatus,
    Reference,
    ResourceSerializer,
    StrictSerializer,
    Text,
    TextList,
    TextMap,
)
from console.core.api.views import Creatable, ReconciledViewSet, ResourceList
from console.core.resource import selectors, writes
from console.core.resource.filters import ORDERS, ResourceFilter, StableOrdering, validate_selector
from console.core.values.problems import Invalid, Problem, no_such
from nodes.engine.health import actions as health
from nodes.engine.operations import actions as operations
from nodes.machines.power import request_power_change
from nodes.models import HostHealth, Node, NodePool
from nodes.models.scheduling import ACTIONS, CORDON, DRAIN, STOP_DRAIN, UNCORDON
from nodes.scheduling import commands
from nodes.ssh.settings import CustomConfig
from nodes.support import bundle, journal
from nodes.values.drain import options

from .health import SUPPORT_BUNDLE, Diagnosis, Journal, JournalInput
from .observed import KubeNodeSpec, KubeNodeStatus, KubeTaint
from .operations import OperationSerializer
from .pools import RolesSpec
from .scheduling import Drain, NodeAnswers, NodeDrainInput, NodeSchedulingSpec, NodeSelection
from .templates import NodeTemplateSpec


class NodeFilter(ResourceFilter):
    nodeSelector = filters.CharFilter(
        method="by_node_labels",
        label="Kubernetes labels",
        max_length=2000,
        validators=[validate_selector],
        help_text="Like labelSelector, but for the labels that the node has in Kubernetes.",
    )
    ordering = StableOrdering(fields={**ORDERS, "cluster__name": "cluster", "address": "address"})

    def by_node_labels(self, rows: QuerySet[Any], _: str, selector: str) -> QuerySet[Any]:
        return rows.filter(selectors.parse(selector, "node_labels"))


class DockerInfo(StrictSerializer):
    """The container runtime, as observed. An imported node has only what its kubelet reports."""

    id = Text()
    driver = Text(help_text="The snapshotter.")
    debug = Flag()
    loggingDriver = Text()
    cgroupDriver = Text()
    kernelVersion = Text()
    operatingSystem = Text()
    osType = Text()
    architecture = Text()
    indexServerAddress = Text(help_text="Where images of Docker Hub are looked for first.")
    dockerRootDir = Text()
    httpProxy = Text()
    httpsProxy = Text()
    noProxy = Text()
    name = Text()
    labels = TextList()
    experimentalBuild = Flag(help_text="Whether the version is a pre-release.")
    serverVersion = Text()
    ignoredSettings = TextList(help_text="The keys of engineOpt that this containerd does not act on.")


class NodeSpec(NodeSchedulingSpec, RolesSpec):
    description = Text()
    requestedHostname = Text(source="requested_hostname")
    customConfig = Object(
        CustomConfig,
        source="custom_config",
        allow_null=True,
        help_text="For a host of your own. Its keys are write-only.",
    )
    nodePoolName = Reference(NodePool, source="pool", read_only=True)
    imported = Flag(read_only=True)
    internalNodeSpec = Object(KubeNodeSpec, source="internal_spec", read_only=True)
    currentNodeLabels = TextMap(source="node_labels", read_only=True)
    currentNodeAnnotations = TextMap(source="node_annotations", read_only=True)


class RKENode(StrictSerializer):
    address = Text()
    internalAddress = Text(source="internal_address")
    port = Text(source="ssh_port")
    user = Text(source="ssh_user")
    hostKey = Text(source="host_key")
    bastionHostKey = Text(source="bastion_host_key")
    hostnameOverride = Text(source="name")
    role = serializers.ListField(child=Text(), source="roles")


class NodeStatus(ReconciledStatus):
    dockerInfo = DockerInfo(source="docker_info", allow_null=True)
    nodeName = Text(source="node_name")
    internalNodeStatus = Object(KubeNodeStatus, source="internal_status")
    requested = TextMap()
    limits = TextMap()
    nodeTemplateSpec = Object(NodeTemplateSpec, source="template_snapshot", allow_null=True)
    rkeNode = RKENode(source="*")
    nodeLabels = TextMap(source="node_labels")
    nodeAnnotations = TextMap(source="node_annotations")
    nodeTaints = serializers.ListField(child=Object(KubeTaint), source="taints")
    standing = Text(help_text="For an etcd or control-plane node: Joining, Serving, Retiring or Left.")
    loadBalancerState = serializers.SerializerMethodField(help_text="Waiting, Active, Standby, Down or empty.")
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
        return self.accepted(request_power_change(self.user, self.get_object(), on=True))

    @extend_schema(request=None, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def poweroff(self, request: Request, **_: Any) -> Response:
        """Cut the machine's power, with no shutdown."""
        return self.accepted(request_power_change(self.user, self.get_object(), on=False))

    @extend_schema(request=None, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def cordon(self, request: Request, **_: Any) -> Response:
        """Mark the node unschedulable, so that it gets no new pods."""
        return self.accepted(commands.request(self.user, self.get_object(), CORDON))

    @extend_schema(request=None, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def uncordon(self, request: Request, **_: Any) -> Response:
        """Mark the node schedulable again. This ends a drain."""
        return self.accepted(commands.request(self.user, self.get_object(), UNCORDON))

    @extend_schema(request=NodeDrainInput, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def drain(self, request: Request, **_: Any) -> Response:
        """Cordon the node and evict its pods. The options override the node's own, for this drain only."""
        node = self.get_object()
        writes.require_change(self.user, node)
        try:
            overrides = options.parse_overrides(dict(request.data), "")
        except Invalid as invalid:
            raise Invalid(*(Problem(error.field.lstrip("."), error.message) for error in invalid.problems)) from None
        return self.accepted(commands.request(self.user, node, DRAIN, overrides))

    @extend_schema(request=None, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def stopdrain(self, request: Request, **_: Any) -> Response:
        """Stop evicting pods. The node stays cordoned."""
        return self.accepted(commands.request(self.user, self.get_object(), STOP_DRAIN))

    @extend_schema(responses=Diagnosis)
    @action(detail=True)
    def diagnosis(self, request: Request, **_: Any) -> Response:
        """Show what the last examination of its host found, what was repaired lately, and its pending updates."""
        node = self.get_object()
        return Response(Diagnosis(HostHealth.of(node) or HostHealth()).data)

    @extend_schema(request=None, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def diagnose(self, request: Request, **_: Any) -> Response:
        """Examine its host now."""
        return self.accepted(health.request_examination(self.user, self.get_object()))

    @extend_schema(request=None, responses={202: NodeSerializer})
    @action(detail=True, methods=["post"])
    def repair(self, request: Request, **_: Any) -> Response:
        """Make the repairs that its diagnosis offers. They may restart units."""
        return self.accepted(health.request_repair(self.user, self.get_object()))

    @extend_schema(request=None, responses={202: OperationSerializer})
    @action(detail=True, methods=["post"])
    def reboot(self, request: Request, **_: Any) -> Response:
        """Drain the node and reboot its host now. The progress appears below the cluster's `operations/`."""
        return Response(OperationSerializer(operations.reboot(self.user, self.get_object())).data, status=202)

    @extend_schema(request=JournalInput, responses=Journal)
    @action(detail=True, methods=["post"])
    def journal(self, request: Request, **_: Any) -> Response:
        """Read the end of the log of one of its units."""
        given = self.read(JournalInput)
        return Response({"text": journal.read(self.user, self.get_object(), **given)})

    @extend_schema(request=None, responses=SUPPORT_BUNDLE)
    @action(detail=True, methods=["post"])
    def supportbundle(self, request: Request, **_: Any) -> HttpResponse:
        """Download its logs, settings and state as a .tar.gz, with no secret."""
        return bundle.download(self.user, self.get_object())

    @extend_schema(request=NodeSelection, responses={202: NodeAnswers})
    @action(detail=False, methods=["post"], url_path="_selection")  # no name starts with an underscore
    def selection(self, request: Request, **_: Any) -> Response:
        """Cordon, uncordon, drain or stop draining several nodes. The response has a result for each node."""
        assert self.scope.parent
        writes.require_change(self.user, self.scope.parent)
        body = NodeSelection(data=dict(request.data))
        body.is_valid(raise_exception=True)
        data = body.validated_data
        overrides = options.parse_overrides(data.get("nodeDrainInput"), "nodeDrainInput")
        nodes = {node.name: node for node in self.scope.rows().filter(name__in=data["nodes"])}
        if unknown := [name for name in data["nodes"] if name not in nodes]:
            raise Invalid(*(Problem("nodes", no_such(Node.noun(), name)) for name in unknown))
        results = commands.request_all(self.user, nodes.values(), ACTIONS[data["action"]], overrides)
        return Response(NodeAnswers({"items": results}).data, status=202)


class AllNodes(ResourceList):
    """Every node that you can see, in any cluster."""

    model = Node
    serializer_class = NodeSerializer
    filterset_class = NodeFilter
