"""The forms of what belongs to a tenant as a whole: its platform, service accounts and config maps."""

import re
from typing import Any

from django import forms

from console.core.forms import GroupsField, NamesField, PairsField, ResourceForm
from tenancy.models import ConfigMap, Platform, ServiceAccount


class PlatformForm(ResourceForm):
    administrators = NamesField(help_text="User names. They manage the tenant's users, clusters and projects.")
    administrator_groups = GroupsField(help_text="Groups of an identity provider, one per line.")
    auditors = NamesField(help_text="User names. They see all of the tenant but its secrets, and change nothing.")
    auditor_groups = GroupsField(help_text="Their users are auditors.")

    class Meta:
        model = Platform
        fields = ["tenant", "name", "administrators", "administrator_groups", "auditors", "auditor_groups"]
        fields += ["require_templates", "host_terminal", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        platform = self.instance
        if platform._state.adding and platform.tenant_id:
            present = platform.users.filter(is_administrator=True).values_list("name", flat=True)
            self.initial.update(name=platform.tenant.name, administrators=list(present))


class ServiceAccountForm(ResourceForm):
    class Meta:
        model = ServiceAccount
        fields = ["tenant", "name", "description", "project", "role", "is_enabled", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        account, picker = self.instance, self.fields["project"]
        assert isinstance(picker, forms.ModelChoiceField) and picker.queryset is not None
        if account._state.adding:
            picker.queryset = picker.queryset.for_user(self.actor, "change")  # type: ignore[attr-defined]
        elif not account.project_id:
            del self.fields["role"]
        if self.actor.is_staff:
            picker.empty_label = "None: it belongs to the tenant"
            if not account.project_id:
                self.initial.pop("project", None)


class FilesField(PairsField):
    """Its values are often whole files, so spaces and the final newline are kept."""

    def clean_value(self, text: str) -> str:
        return text.replace("\r\n", "\n")


class ConfigMapForm(ResourceForm):
    sections = {"Binary data": ("binary_data",)}

    data = FilesField(help_text="Keys are letters, digits and - _ . The values hold at most 1 MiB in all.")  # type: ignore[assignment]
    binary_data = PairsField(help_text="Values in base64.")

    class Meta:
        model = ConfigMap
        fields = ["tenant", "name", "data", "binary_data", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.open_sections = list(self.sections) if self.instance.binary_data else []

    def clean_data(self) -> dict[str, str]:
        """Browsers rewrite line endings, so a value that differs only in those keeps its stored form."""
        stored = self.instance.data
        return {
            key: stored[key] if key in stored and re.sub(r"\r\n?", "\n", stored[key]) == text else text
            for key, text in self.cleaned_data["data"].items()
        }
