from drf_spectacular.utils import extend_schema_field

from clusters import api
from clusters.models import Cluster, providers
from console.core.resource import losses
from nodes.drivers import registry

from .aks.provider import AksProvider
from .gke.provider import GkeProvider
from .provider import started_provider


def _lost_by_edit(old: Cluster, new: Cluster) -> list[str]:
    provider = started_provider(old)
    return provider.lost_by_edit(old, new) if provider else []


def connect() -> None:
    for provider, field in ((GkeProvider(), api.GKEConfigField), (AksProvider(), api.AKSConfigField)):
        providers.register(provider)
        registry.register(provider.driver)
        extend_schema_field(provider.schema)(field)  # type: ignore[arg-type]
    losses.register(Cluster, _lost_by_edit)
