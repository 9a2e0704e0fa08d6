from collections.abc import Iterable
from typing import Any

from django import forms

from console.core.forms.base import ResourceForm
from console.core.models import Tenant, Token, User
from console.core.resource import lookup


class TenantForm(ResourceForm):
    class Meta:
        model = Tenant
        fields = ["name", "display_name", "labels", "annotations"]


class UserForm(ResourceForm):
    sections = {"Single sign-on": ("identity_provider", "subject")}

    new_password = forms.CharField(
        label="Password",
        required=False,
        strip=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        help_text="Leave it empty to keep the current one.",
    )

    class Meta:
        model = User
        fields = ["tenant", "name", "display_name", "new_password", "is_active", "is_administrator", "is_superuser"]
        fields += ["identity_provider", "subject", "labels", "annotations"]
        help_texts = {"identity_provider": "It takes the place of their password and second factor."}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["is_superuser"].disabled = not self.actor.is_superuser
        picker = self.fields["identity_provider"]
        assert isinstance(picker, forms.ModelChoiceField)
        picker.empty_label = "None: a password"
        if self.instance._state.adding:
            self.fields["new_password"].help_text = "Without one, they need a token or single sign-on."
        if self.instance.identity_provider_id:
            del self.fields["new_password"], self.fields["is_superuser"]
        else:
            self.initial.pop("identity_provider", None)  # do not preselect a sole provider
        if self.instance.administrator_by_group:
            self.fields["is_administrator"].help_text = "Now given by a group. Tick this to keep it without the group."

    def fill(self, obj: User) -> None:
        obj.new_password = self.cleaned_data.get("new_password", "")


class TokenForm(ResourceForm):
    name = forms.CharField(required=False, help_text="Leave it empty to generate one.")

    class Meta:
        model = Token
        fields = ["tenant", "name", "description", "service_account_name", "ttl_days", "project_name", "read_only"]
        fields += ["labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        names: Iterable[str]
        if self.instance._state.adding:
            projects = lookup.choices(self.actor, Token.project_model, self.actor.tenant)
            names = projects.values_list("name", flat=True)
        else:
            names = filter(None, [self.instance.project_name])
        choices = [("", "No limit"), *((name, name) for name in names)]
        self.fields["project_name"].widget = forms.Select(choices=choices)
        self._offer_service_accounts()

    def _offer_service_accounts(self) -> None:
        managed = Token.service_account_model.objects.for_user(self.actor, "change")
        names = [self.instance.service_account_name]
        if self.instance._state.adding:
            names = list(
                managed.filter(tenant=self.instance.tenant_id or self.actor.tenant_id).values_list("name", flat=True)
            )
        choices = [("", "None: it acts as you"), *((name, name) for name in names if name)]
        self.fields["service_account_name"].widget = (
            forms.Select(choices=choices) if choices[1:] else forms.HiddenInput()
        )


class RotateForm(forms.Form):
    grace_seconds = forms.TypedChoiceField(
        label="The old token stops working",
        coerce=int,
        choices=[(0, "At once"), (3600, "In an hour"), (24 * 3600, "In a day"), (7 * 24 * 3600, "In a week")],
        help_text="So do the kubeconfigs that were taken with it.",
    )

    @property
    def main_fields(self) -> list[forms.BoundField]:
        return self.visible_fields()
