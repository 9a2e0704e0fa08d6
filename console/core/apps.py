from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "console.core"
    verbose_name = "People and events"

    def ready(self) -> None:
        from . import admin, signin, twofactor  # noqa: F401
        from .models import IdentityProvider
        from .reconcile import loop
        from .sso import reconciler

        admin.remove_unused_models()
        loop.register(IdentityProvider, reconciler.reconcile)
