from console.core.kinds import Kind, Panel, register
from tenancy.api.configmaps import ConfigMapViewSet
from tenancy.api.platforms import PlatformViewSet
from tenancy.forms.tenants import ConfigMapForm, PlatformForm
from tenancy.models import ConfigMap, Platform

register(
    Kind(
        ConfigMap,
        ConfigMapViewSet,
        form=lambda config_map: ConfigMapForm,
        icon="file-settings",
        about="Keys and values that a tenant's administrators and their programs share. Not for secrets.",
        columns=("Keys", "Size", "Created"),
        menu=("Teams", 17),
        panels=[Panel("tenancy/configmap/entries.html"), Panel("components/details.html", place="side")],
    )
)
register(
    Kind(
        Platform,
        PlatformViewSet,
        form=lambda platform: PlatformForm,
        icon="shield-lock",
        about="A platform names a tenant's administrators in one list, which stays in step with each user's own page.",
        columns=("Administrators",),
        menu=("Access", 33),
        panels=[Panel("tenancy/platform/details.html")],
    )
)
