from django.apps import AppConfig


class SitesConfig(AppConfig):
    name = "nodes.inventory"
    label = "inventory"  # Django's own is `sites`

    def ready(self) -> None:
        from . import wiring

        wiring.connect()
