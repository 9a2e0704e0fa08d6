from console.core.api.serializers import (
    Flag,
    Number,
    Part,
    ReconciledStatus,
    ResourceSerializer,
    TenantSpec,
    Text,
    TextList,
    TextMap,
    Time,
)
from console.core.api.views import Creatable, ReconciledViewSet
from nodes.models import EtcdCluster


class EtcdClusterSpec(TenantSpec):
    cacertificate = Text(source="ca_certificate", trim_whitespace=False, help_text="PEM, until the build starts.")
    cakey = Text(source="ca_key", write_only=True, trim_whitespace=False)


class EtcdMember(Part):
    id = Text()
    name = Text()
    address = Text()
    learner = Flag(source="is_learner")
    healthy = Flag(source="is_healthy")
    version = Text()
    dbSize = Number(source="size")
    dbSizeInUse = Number(source="size_in_use")


class EtcdClusterStatus(ReconciledStatus):
    members = EtcdMember(source="found.all", many=True)
    leader = Text(source="found.leader", allow_null=True)
    dbSize = Number(source="size", help_text="The largest member's, in bytes.")
    alarms = TextList()
    statuses = TextMap(help_text="By member: Leader, Follower, Learner or Down.")
    lastChecked = Time(source="checked_at")


class EtcdClusterSerializer(ResourceSerializer):
    spec = EtcdClusterSpec(source="*")
    status = EtcdClusterStatus(source="*", read_only=True)


class EtcdClusterViewSet(Creatable, ReconciledViewSet):
    model = EtcdCluster
    serializer_class = EtcdClusterSerializer
