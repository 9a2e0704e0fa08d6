"""The form of a hosted cluster, whose inputs follow from its settings."""

from typing import Any, cast

from django import forms
from django.utils.html import format_html
from django.utils.http import urlencode

from clusters.forms.base import ClusterForm
from clusters.models import Cluster, providers
from console.core.forms import ResourceForm
from console.core.forms.settings import SettingsInputs

from .provider import HostedProvider
from .values import Notes

CREDENTIAL = "cloudCredentialName"


class HostedForm(ClusterForm):
    provider_name: str
    #: The keys that get no input of their own.
    without: tuple[str, ...] = ()

    kubernetes_version = forms.CharField(
        label="Kubernetes version",
        required=False,
        widget=forms.TextInput({"placeholder": "The cloud's choice"}),
        help_text="Such as 1.34. Raising it upgrades the control plane, and then each pool.",
    )

    class Meta:
        model = Cluster
        fields = ["tenant", "name", "description", "kubernetes_version", "group", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.provider = cast(HostedProvider[Any], providers.named(self.provider_name))
        self.stored: dict[str, Any] = getattr(self.instance, self.provider.column) or {}
        if running := Notes.model_validate(self.instance.hosted_state).version:
            self.fields["kubernetes_version"].widget.attrs["placeholder"] = f"Now {running}"
        self.advanced = ()
        self.settings = SettingsInputs(self.provider.column, self.provider.schema, without=self.without)
        self.settings.add_to(self, self.stored)
        self.advanced = (*self.advanced, *ResourceForm.advanced)
        self._offer_credentials(self.fields[self.settings.input(CREDENTIAL)])
        self.fixed = self.provider.fixed_keys(self.instance)
        for key in (*self.fixed, *["attach"] * bool(self.fixed and self.stored.get("attach"))):
            self.fields[self.settings.input(key)].disabled = True

    def nested_settings(self) -> dict[str, Any]:
        raise NotImplementedError

    def fill(self, obj: Cluster) -> None:
        config = self.settings.read(self) | self.nested_settings()
        if config["attach"]:  # these inputs are disabled, so nobody could empty them
            config |= {key: None for key in self.provider.schema.AT_CREATION if key in self.fixed}
        obj.provider_name = self.provider_name
        setattr(obj, self.provider.column, config)

    def _offer_credentials(self, field: forms.Field) -> None:
        query = {"driver": self.provider.driver.name}
        rows = self.provider.credentials(self.actor).filter(driver__name=query["driver"])
        if self.instance.tenant_id:  # in the admin, it is being chosen
            rows, query["tenant"] = rows.filter(tenant=self.instance.tenant_id), self.instance.tenant.name
        names = sorted({each.name for each in rows})
        unchosen = [("", "Choose a credential")] * (len(names) != 1)
        field.widget = forms.Select(choices=[*unchosen, *((name, name) for name in names)])
        field.help_text = format_html('<a href="/cloudcredentials/_new/?{}">Store a new one</a>', urlencode(query))
