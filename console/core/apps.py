from functools import partial

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class CoreConfig(AppConfig):
    name = "console.core"
    verbose_name = "People and events"

    def ready(self) -> None:
        from .auth import signin, twofactor  # noqa: F401
        from .auth.sso import reconciler
        from .models import IdentityProvider
        from .models.people import UserManager
        from .people import admin, roles  # noqa: F401
        from .reconcile import loop
        from .resource import writes
        from .watch import journal

        UserManager.save_new = staticmethod(partial(writes.save, None))
        admin.remove_unused_models()
        loop.register(IdentityProvider, reconciler.reconcile)
        post_migrate.connect(journal.prepare, sender=self)
