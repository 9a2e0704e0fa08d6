from console.core.api.serializers import Flag, ReconciledStatus, ResourceSerializer, TenantSpec, Text
from console.core.api.views import Creatable, ReconciledViewSet
from tenancy.models import App


class AppSpec(TenantSpec):
    namespace = Text(source="namespace_name", help_text="The name of the namespace's record in this project.")
    releaseName = Text(source="release_name", help_text="By default the app's name, or else the chart's.")
    chartGroup = Text(source="chart_group_name", help_text="One of this project, or of a project below it.")
    chart = Text()
    version = Text(source="chart_version")
    values = Text(trim_whitespace=False, help_text="YAML.")
    secretValues = Text(source="secret_values", write_only=True, trim_whitespace=False, help_text="YAML.")
    adopt = Flag(help_text="Take over a Helm release of this name that Moorage did not install.")


class AppSerializer(ResourceSerializer):
    spec = AppSpec(source="*")
    status = ReconciledStatus(source="*", read_only=True)


class AppViewSet(Creatable, ReconciledViewSet):
    model = App
    serializer_class = AppSerializer
