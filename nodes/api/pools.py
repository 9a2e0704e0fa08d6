from console.core.api.serializers import Number, ReconciledStatus, ResourceSerializer, Text
from console.core.api.views import Creatable, ReconciledViewSet

from ..models import NodePool
from .roles import RolesSpec


class NodePoolSpec(RolesSpec):
    unsupported = dict.fromkeys(("nodeLabels", "nodeAnnotations", "nodeTaints"), "Set these on the nodes with kubectl.")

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
