from django.apps import AppConfig


class ClustersConfig(AppConfig):
    name = "clusters"

    def ready(self) -> None:
        from . import access, providers
        from .endpoints.mirror import ServiceMirror
        from .kubectl import wiring as kubectl
        from .providers.clusterapi import wiring as cluster_api
        from .providers.imported import Imported
        from .watch import mirrors

        providers.register(Imported())
        providers.connect()
        access.connect()
        mirrors.optional.append(ServiceMirror)
        kubectl.connect()
        cluster_api.connect()
