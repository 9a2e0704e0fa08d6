import copy
import uuid
from dataclasses import replace
from typing import Any, Self

from django.db import models

from console.core.models import Change
from console.core.values.nested import Settings, Trait
from console.core.values.secrets import SecretField, pack, unpack
from nodes.drivers.base import Account

from .configured import Configured
from .drivers import NodeDriver


class CloudCredential(Configured):
    plural = "cloudcredentials"
    spec_fields = ("description", *Configured.CONFIG_FIELDS)
    fixed_fields = ("driver",)
    derived_fields = (*Configured.derived_fields, "earlier_settings")
    display_related = ("tenant", "driver")

    driver = models.ForeignKey(NodeDriver, on_delete=models.PROTECT, related_name="credentials")
    #: The settings that its machines keep using after a rotation, until the new ones are verified.
    earlier_settings = SecretField(editable=False)

    class Meta(Configured.Meta):
        verbose_name = "credential"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="cloudcredential_name")]

    def admit(self, change: Change) -> None:
        if not change.is_valid("driver"):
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
                if change.old:
                    self._store_earlier_settings(change.old.verified)

    @property
    def machines(self) -> Any:
        """The nodes whose machines may exist in its account."""
        created = self.nodes.filter(template_snapshot__isnull=False).exclude(power="missing")
        return created.exclude(conditions__contains=[{"type": "Removed", "status": "True"}])

    @property
    def verified(self) -> Self:
        """A copy with the settings that are known to belong to its machines' account."""
        earlier = copy.copy(self)
        for column, value in unpack(self.earlier_settings).items():
            setattr(earlier, column, value)
        return earlier

    def _store_earlier_settings(self, verified: Self) -> None:
        is_rotated = (self.config, self.secret_config) != (verified.config, verified.secret_config)
        columns = {name: getattr(verified, name) for name in ("config", "secret_config", "trusted")}
        self.earlier_settings = pack(columns) if is_rotated and self.machines.exists() else ""

    @property
    def schema(self) -> type[Settings]:
        return self.driver.implementation.credential_schema or Settings

    @property
    def account(self) -> Account:
        return Account(self.settings, self.tenant_id, self.trusted)


def account_of(credential: CloudCredential | None, tenant: uuid.UUID, trusted: bool) -> Account:
    """Return the provider account, which is trusted only if both the settings and their credential are."""
    account = credential.account if credential else Account(None, tenant, True)
    return replace(account, trusted=account.trusted and trusted)
