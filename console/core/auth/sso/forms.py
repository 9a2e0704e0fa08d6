from typing import Any

from django import forms
from django.conf import settings
from django.utils.html import format_html

from console.core.forms.base import ResourceForm
from console.core.forms.fields import GroupsField, LinesField, secret_field
from console.core.models import IdentityProvider
from console.core.models.providers import EITHER_OR


class IdentityProviderForm(ResourceForm):
    sections = {"Names and groups": ("scopes", "username_claim", "username_prefix", "groups_claim", "group_days")}
    advanced = ("ca_certificate", *ResourceForm.advanced)

    new_secret = forms.CharField()
    scopes = LinesField(help_text="One to a line. Some providers send groups only for the scope groups.")
    allowed_groups = GroupsField(help_text="One to a line. Members of these groups can sign in.")
    allowed_domains = LinesField(
        help_text="Such as example.org. People with a verified e-mail address there can sign in."
    )

    class Meta:
        model = IdentityProvider
        fields = ["tenant", "name", "display_name", "issuer", "client_id", "new_secret"]
        fields += ["allowed_groups", "allowed_domains", "allow_everyone", "is_active"]
        fields += ["scopes", "username_claim", "username_prefix", "groups_claim", "group_days", "ca_certificate"]
        fields += ["labels", "annotations"]
        widgets = {"ca_certificate": forms.Textarea({"rows": 4, "spellcheck": "false"})}

    problem_paths = {"new_secret": "client_secret"}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        provider = self.instance
        if "name" in self.fields:
            callback = f"{settings.MOORAGE.url}/accounts/oidc/{provider.name or 'NAME'}/login/callback/"
            self.fields["name"].help_text = format_html("The redirect URI to register is <code>{}</code>", callback)
        is_stored = bool(provider.client_secret)
        self.fields["new_secret"] = secret_field(is_stored=is_stored, multiline=False, label="Client secret")
        self.fields["scopes"].widget.attrs["rows"] = 4

    def clean(self) -> None:
        cleaned = self.cleaned_data
        if cleaned.get("allow_everyone") and (cleaned.get("allowed_groups") or cleaned.get("allowed_domains")):
            self.add_error("allow_everyone", EITHER_OR)

    def fill(self, obj: IdentityProvider) -> None:
        obj.client_secret = self.cleaned_data.get("new_secret", "").strip() or obj.client_secret
