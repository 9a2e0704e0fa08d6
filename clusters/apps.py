from django.apps import AppConfig


class ClustersConfig(AppConfig):
    name = "clusters"

    def ready(self) -> None:
        from console.core.models import events
        from console.core.resource import losses

        from .access import grants
        from .endpoints.mirror import ServiceMirror
        from .kubectl import wiring as kubectl
        from .models import Cluster, ClusterTemplate, providers
        from .providers.clusterapi import provider as cluster_api
        from .providers.imported import Imported
        from .templating import applying, checking
        from .watch import mirrors

        providers.register(Imported())
        providers.connect()
        grants.connect()
        events.shared_histories += [Cluster, ClusterTemplate]
        ClusterTemplate.try_out = staticmethod(checking.try_out)
        losses.register(Cluster, applying.losses_of_edit)
        mirrors.optional.append(ServiceMirror)
        kubectl.connect()
        cluster_api.connect()
