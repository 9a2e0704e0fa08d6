"""The base form of a hosted cluster, whose inputs are generated from the provider's schema."""

from typing import Any, cast

from django import forms
from django.db.models import Q
from django.utils.html import format_html
from django.utils.http import urlencode

from clusters.forms.base import RemoteClusterForm, text_input
from clusters.models import Cluster, providers
from console.core.forms import ResourceForm
from console.core.forms.settings import SettingsInputs

from .provider import HostedProvider
from .values import State

CREDENTIAL = "cloudCredentialName"


class HostedForm(RemoteClusterForm):
    provider_name: str
    #: The keys that get no input of their own.
    without: tuple[str, ...] = ()

    kubernetes_version = text_input(
        "Kubernetes version",
        "The cloud's choice",
        "Such as 1.34. Raising it upgrades the control plane, and then each pool.",
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.provider = cast(HostedProvider[Any], providers.named(self.provider_name))
        self.stored: dict[str, Any] = getattr(self.instance, self.provider.column) or {}
        if running := State.of(self.instance).version:
            self.fields["kubernetes_version"].widget.attrs["placeholder"] = f"Now {running}"
        self.advanced = ()
        self.settings = SettingsInputs(self.provider.column, self.provider.schema, without=self.without)
        self.settings.add_to(self, self.stored)
        self.advanced = (*self.advanced, *ResourceForm.advanced)
        self._offer_credentials(self.fields[self.settings.input(CREDENTIAL)])
        self.immutable = self.provider.immutable_keys(self.instance)
        for key in self.immutable:
            self.fields[self.settings.input(key)].disabled = True
        if self.immutable and self.stored.get("attach"):
            self.fields[self.settings.input("attach")].disabled = True

    def nested_settings(self) -> dict[str, Any]:
        """Return the values of the keys in `without`, from the subclass's own inputs."""
        raise NotImplementedError

    def fill(self, obj: Cluster) -> None:
        config = self.settings.read(self) | self.nested_settings()
        if config["attach"]:  # these inputs are disabled, so nobody could empty them
            config |= {key: None for key in self.provider.schema.CREATION_KEYS if key in self.immutable}
        obj.provider_name = self.provider_name
        setattr(obj, self.provider.column, config)

    def _offer_credentials(self, field: forms.Field) -> None:
        query = {"driver": self.provider.driver.name}
        offered = self.provider.credentials(self.actor).values("pk")
        rows = self.provider.credentials(None).filter(Q(pk__in=offered) | Q(pk=self.instance.credential_id))
        rows = rows.filter(driver__name=query["driver"])
        if self.instance.tenant_id:  # the admin's Add page has no tenant yet
            rows, query["tenant"] = rows.filter(tenant=self.instance.tenant_id), self.instance.tenant.name
        field.widget = self.name_picker(rows, "Choose a credential")
        field.help_text = format_html('<a href="/cloudcredentials/_new/?{}">Store a new one</a>', urlencode(query))
