from django.apps import AppConfig


class ClustersConfig(AppConfig):
    name = "clusters"

    def ready(self) -> None:
        from . import access, providers
        from .kubectl import wiring as kubectl
        from .providers.clusterapi import wiring as cluster_api
        from .providers.imported import Imported

        providers.register(Imported())
        providers.connect()
        access.connect()
        kubectl.connect()
        cluster_api.connect()
