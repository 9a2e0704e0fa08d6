import uuid
from dataclasses import replace

from django.db import models

from console.core.models import Change
from console.core.nested import Settings, Trait
from console.core.secrets import unpack

from ..drivers.base import Account
from .configured import Configured
from .drivers import NodeDriver


class CloudCredential(Configured):
    plural = "cloudcredentials"
    spec_fields = ("description", *Configured.CONFIG_FIELDS)
    fixed_fields = ("driver",)
    shown_with = ("tenant", "driver")

    driver = models.ForeignKey(NodeDriver, on_delete=models.PROTECT, related_name="credentials")

    class Meta(Configured.Meta):
        verbose_name = "credential"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="cloudcredential_name")]

    def admit(self, change: Change) -> None:
        if not change.is_sound("driver"):
            return
        self.driver.require_use(change)
        if not change.old and not self.driver.active:
            change.refuse("driver", f"The driver '{self.driver}' is inactive.")
        elif self.driver.implementation.credential_schema is None:
            change.refuse("driver", f"The driver '{self.driver}' takes no credential.")
        else:
            # A credential's secrets belong together, so a rotation leaves none of the old ones behind.
            secret_keys = {key.lower() for key in self.schema.declared(Trait.SECRET)}
            is_rotation = any(value and key.lower() in secret_keys for key, value in self.config.items())
            with change.collecting():
                self.admit_config(change, {} if is_rotation else unpack(self.secret_config))

    @property
    def schema(self) -> type[Settings]:
        return self.driver.implementation.credential_schema or Settings

    @property
    def account(self) -> Account:
        return Account(self.settings, self.tenant_id, self.trusted)


def account_of(credential: CloudCredential | None, tenant: uuid.UUID, trusted: bool) -> Account:
    """Trusted only if both the settings and their credential are."""
    account = credential.account if credential else Account(None, tenant, True)
    return replace(account, trusted=account.trusted and trusted)
