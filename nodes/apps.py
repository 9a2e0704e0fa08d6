from django.apps import AppConfig


class NodesConfig(AppConfig):
    name = "nodes"

    def ready(self) -> None:
        from . import wiring
        from .engine.ipsec import mesh_nodes
        from .hosted import wiring as hosted_wiring

        wiring.connect()
        hosted_wiring.connect()
        mesh_nodes.connect()
