"""What a credential and a template have in common: settings that their driver declares."""

from typing import Any, ClassVar

from django.core.exceptions import PermissionDenied
from django.db import models

from console.core.models import Change, Reconciled, TenantResource
from console.core.values import nested
from console.core.values.nested import Settings, Trait
from console.core.values.problems import Invalid
from console.core.values.secrets import SecretField, pack, unpack


class Configured(TenantResource, Reconciled):
    CONFIG_FIELDS: ClassVar[tuple[str, ...]] = ("driver", "config", "secret_config")
    derived_fields: ClassVar[tuple[str, ...]] = ("trusted",)

    description = models.CharField(max_length=500, blank=True)
    #: A write puts the secrets in here too, and `admit_config` moves them to `secret_config`.
    config = models.JSONField("driver settings", default=dict, blank=True)
    secret_config = SecretField("secrets")
    #: Whether only superusers have ever written the settings. A superuser's later edit does not vouch for the rest.
    trusted = models.BooleanField(default=False, editable=False)
    #: The digest of the settings last checked with the provider, and when. An edit that keeps it calls no driver.
    checked_digest = models.CharField(max_length=64, default="", editable=False)
    checked_at = models.DateTimeField(null=True, editable=False)

    driver: Any

    class Meta(TenantResource.Meta):
        abstract = True

    def compute_phase(self) -> str:
        ready = self.condition("Ready")
        if ready.status is False:
            return "Unavailable"
        return "Testing" if ready.reason == "InProgress" else "Active"

    def obstacle(self) -> str:
        """Return why the driver cannot use these settings now, or an empty string. It makes no network call."""
        if missing := self.driver.implementation.missing():
            return missing
        try:
            _ = self.settings
        except Invalid as invalid:
            first = invalid.problems[0]
            return f"Its settings no longer fit the driver. {first.field.partition('.')[2]}: {first.message}"
        return ""

    @property
    def schema(self) -> type[Settings]:
        raise NotImplementedError

    @property
    def settings(self) -> Any:
        """The parsed settings with their secrets. Raises Invalid if they no longer fit the driver's schema."""
        stored = self.config | unpack(self.secret_config)
        declared = {key: stored[key] for key in self.schema.declared() if key in stored}
        return nested.parse(self.schema, declared, "config")

    def admit_config(self, change: Change, kept_secrets: dict[str, Any]) -> None:
        declared, given = self.schema.declared(), self.config
        if change.old:  # a new version of a plug-in may have dropped a setting that is still stored
            given = {key: value for key, value in given.items() if key in declared or key not in change.old.config}
        kept = {key: value for key, value in kept_secrets.items() if key in declared}
        given = {key: value for key, value in given.items() if key not in kept or value not in (None, "")}
        self.config, secrets = nested.parse(self.schema, kept | given, "config").split()
        self.secret_config = pack(secrets)
        before = change.old.config if change.old else {}
        for key, info in self.schema.declared(Trait.SUPERUSER).items():
            if not change.by_superuser and self.config.get(key, info.default) != before.get(key, info.default):
                raise PermissionDenied(f"Only a superuser can set '{key}'.")
        if not change.old or (self.config, self.secret_config) != (change.old.config, change.old.secret_config):
            self.trusted = change.by_superuser and (not change.old or change.old.trusted)
