from django.apps import AppConfig


class NodesConfig(AppConfig):
    name = "nodes"

    def ready(self) -> None:
        from clusters import identity, providers
        from clusters.watch import mirrors
        from console.core.reconcile import loop

        from . import edge, wiring
        from .drivers import registry
        from .drivers.amazonec2.driver import Ec2Driver
        from .drivers.hetzner.driver import HetznerDriver
        from .drivers.local.driver import LocalDriver
        from .drivers.ssh import SshDriver
        from .endpoints import HostPortMirror
        from .engine.cluster_objects import DnsObjectsMirror
        from .engine.provider import Engine
        from .hosted import wiring as hosted
        from .mirror import NodeMirror
        from .serving import ServingMirror

        registry.register(LocalDriver())
        registry.register(SshDriver())
        registry.register(Ec2Driver())
        registry.register(HetznerDriver())
        providers.register(Engine())
        mirrors.registered += [NodeMirror, HostPortMirror, ServingMirror]
        mirrors.optional.append(DnsObjectsMirror)
        loop.guards.append(identity.guard)
        wiring.connect()
        hosted.connect()
        edge.connect()
