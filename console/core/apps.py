from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "console.core"
    verbose_name = "People and events"

    def ready(self) -> None:
        from . import admin, signin  # noqa: F401

        admin.remove_unused_models()
