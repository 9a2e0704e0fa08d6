from console.core.api.serializers import Flag, Part, ReconciledStatus, ResourceSerializer, Text
from console.core.api.views import ReconciledViewSet

from ..models import NodeDriver


class NodeDriverSpec(Part):
    unsupported = dict.fromkeys(
        ("url", "checksum", "uiUrl", "externalId", "whitelistDomains"), "Only built-in drivers are supported."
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
