from django.apps import AppConfig


class EdgeConfig(AppConfig):
    name = "clusters.edge"

    def ready(self) -> None:
        from .mesh import wiring

        wiring.connect()
