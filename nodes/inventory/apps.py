from django.apps import AppConfig


class InventoryAppConfig(AppConfig):
    name = "nodes.inventory"
    label = "inventory"

    def ready(self) -> None:
        from . import wiring

        wiring.connect()
