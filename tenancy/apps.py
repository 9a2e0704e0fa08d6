from django.apps import AppConfig


class TenancyConfig(AppConfig):
    name = "tenancy"
    verbose_name = "Projects"

    def ready(self) -> None:
        from . import wiring

        wiring.connect()
