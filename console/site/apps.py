from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "console.site"

    def ready(self) -> None:
        from . import wiring

        wiring.connect()
