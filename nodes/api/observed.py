"""The shapes of what a node's row copies from its Kubernetes node. They only describe, and convert nothing."""

from console.core.api.serializers import Flag, Number, StrictSerializer, Text, TextList, TextMap

from .scheduling import Taint


class KubeTaint(Taint):
    timeAdded = Text()


class KubeNodeSpec(StrictSerializer):
    podCIDR = Text()
    podCIDRs = TextList()
    providerID = Text()
    unschedulable = Flag()
    taints = KubeTaint(many=True, required=False)


class KubeNodeAddress(StrictSerializer):
    type = Text()
    address = Text()


class KubeNodeCondition(StrictSerializer):
    type = Text()
    status = Text()
    reason = Text()
    message = Text()
    lastTransitionTime = Text()


class KubeNodeSwap(StrictSerializer):
    capacity = Number()


class KubeNodeInfo(StrictSerializer):
    architecture = Text()
    bootID = Text()
    containerRuntimeVersion = Text()
    kernelVersion = Text()
    kubeProxyVersion = Text()
    kubeletVersion = Text()
    machineID = Text()
    operatingSystem = Text()
    osImage = Text()
    systemUUID = Text()
    swap = KubeNodeSwap()


class KubeDaemonEndpoint(StrictSerializer):
    Port = Number()


class KubeDaemonEndpoints(StrictSerializer):
    kubeletEndpoint = KubeDaemonEndpoint()


class KubeNodeStatus(StrictSerializer):
    addresses = KubeNodeAddress(many=True, required=False)
    capacity = TextMap()
    allocatable = TextMap()
    conditions = KubeNodeCondition(many=True, required=False)
    nodeInfo = KubeNodeInfo()
    daemonEndpoints = KubeDaemonEndpoints()
