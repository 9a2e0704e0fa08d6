from django.apps import AppConfig


class ClustersConfig(AppConfig):
    name = "clusters"

    def ready(self) -> None:
        from .access import grants
        from .endpoints.mirror import ServiceMirror
        from .kubectl import wiring as kubectl
        from .models import providers
        from .providers.clusterapi import provider as cluster_api
        from .providers.imported import Imported
        from .watch import mirrors

        providers.register(Imported())
        providers.connect()
        grants.connect()
        mirrors.optional.append(ServiceMirror)
        kubectl.connect()
        cluster_api.connect()
