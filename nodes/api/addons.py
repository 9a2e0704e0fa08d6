from console.core.api.serializers import Number, Part, ReconciledStatus, ResourceSerializer, TenantSpec, Text
from console.core.api.views import Creatable, ReconciledViewSet

from ..addons.presets import OFFERS
from ..models import AddOn


class AddOnSpec(TenantSpec):
    preset = Text(help_text=f"One of {', '.join(OFFERS)}.")
    targetNamespace = Text(source="target_namespace")
    chart = Text(help_text="oci://HOST/PATH, an archive's URL, or a name in `repository`.")
    repository = Text()
    version = Text(source="chart_version")
    values = Text(trim_whitespace=False, help_text="YAML.")
    secretValues = Text(source="secret_values", write_only=True, trim_whitespace=False, help_text="YAML.")
    manifest = Text(trim_whitespace=False)
    manifestURL = Text(source="manifest_url")


class Workload(Part):
    kind = Text()
    namespace = Text()
    name = Text()
    wanted = Number()
    ready = Number()


class AddOnStatus(ReconciledStatus):
    workloads = Workload(many=True)


class AddOnSerializer(ResourceSerializer):
    spec = AddOnSpec(source="*")
    status = AddOnStatus(source="*", read_only=True)


class AddOnViewSet(Creatable, ReconciledViewSet):
    model = AddOn
    serializer_class = AddOnSerializer
