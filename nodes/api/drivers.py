from console.core.api.serializers import Flag, Part, ReconciledStatus, ResourceSerializer, Text, TextList
from console.core.api.views import Creatable, ReconciledViewSet
from nodes.models import NodeDriver


class NodeDriverSpec(Part):
    displayName = Text(source="display_name")
    description = Text()
    url = Text(source="download_url", help_text="Of a docker-machine plug-in: bare, or in a tar or a zip.")
    checksum = Text(help_text="Of the download, in hex. Its length picks MD5, SHA-1, SHA-256 or SHA-512.")
    whitelistDomains = TextList(source="whitelist_domains", help_text="The download and its redirects keep to these.")
    uiUrl = Text(source="ui_url", help_text="Shown as a link, and never loaded.")
    externalId = Text(source="external_id", help_text="Your own reference, which search finds.")
    builtin = Flag(read_only=True)
    active = Flag()


class NodeDriverSerializer(ResourceSerializer):
    spec = NodeDriverSpec(source="*")
    status = ReconciledStatus(source="*", read_only=True)


class NodeDriverViewSet(Creatable, ReconciledViewSet):
    model = NodeDriver
    serializer_class = NodeDriverSerializer
