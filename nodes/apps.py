from django.apps import AppConfig


class NodesConfig(AppConfig):
    name = "nodes"

    def ready(self) -> None:
        from clusters.models import providers
        from clusters.watch import identity, mirrors
        from console.core.reconcile import loop

        from . import wiring
        from .drivers import registry
        from .drivers.amazonec2.driver import Ec2Driver
        from .drivers.hetzner.driver import HetznerDriver
        from .drivers.local.driver import LocalDriver
        from .drivers.ssh import SshDriver
        from .engine.install.cluster_objects import DnsObjectsMirror
        from .engine.ipsec import mesh_nodes
        from .engine.provider import Engine
        from .hosted import wiring as hosted
        from .status.endpoints import HostPortMirror
        from .status.mirror import NodeMirror
        from .status.serving import ServingMirror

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
        mesh_nodes.connect()
