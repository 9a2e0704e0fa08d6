from console.core.api.serializers import (
    Flag,
    Number,
    ReconciledStatus,
    ResourceSerializer,
    StrictSerializer,
    TenantSpec,
    Text,
)
from console.core.api.views import Creatable, ReconciledViewSet
from nodes.models import AddOn
from nodes.values.addons import manifests
from nodes.values.addons.presets import OFFERS


class ManifestText(Text):
    def to_representation(self, value: str) -> str:
        return manifests.masked(value)


class AddOnSpec(TenantSpec):
    preset = Text(help_text=f"One of {', '.join(OFFERS)}.")
    targetNamespace = Text(source="target_namespace")
    chart = Text(help_text="oci://HOST/PATH, an archive's URL, or a name in `repository`.")
    repository = Text()
    version = Text(source="chart_version")
    values = Text(trim_whitespace=False, help_text="YAML.")
    secretValues = Text(source="secret_values", write_only=True, trim_whitespace=False, help_text="YAML.")
    manifest = ManifestText(
        trim_whitespace=False, help_text="Secrets in it read back hidden. Sending them back like that keeps them."
    )
    manifestURL = Text(source="manifest_url")
    adopt = Flag(help_text="Take over a Helm release of this name that Moorage did not install.")


class Workload(StrictSerializer):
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
