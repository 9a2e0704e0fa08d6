from typing import Any

from console.core.forms import LinesField, PairsField, ResourceForm
from nodes.models import NodeDriver


class BuiltInDriverForm(ResourceForm):
    class Meta:
        model = NodeDriver
        fields = ["name", "display_name", "description", "active", "labels", "annotations"]


class DomainsField(LinesField):
    def clean(self, value: Any) -> list[str]:
        return [domain for line in super().clean(value) for domain in line.replace(",", " ").split()]


class DownloadedDriverForm(ResourceForm):
    advanced = ("ui_url", "external_id", *ResourceForm.advanced)

    whitelist_domains = DomainsField(
        label="Allowed domains",
        help_text="One to a line, such as *.example.org. The download and its redirects must keep to them. "
        "Empty allows any.",
    )
    annotations = PairsField(
        help_text="publicCredentialFields and privateCredentialFields list the keys that a credential holds. "
        "passwordFields, fileFields and plainFields correct how keys are understood."
    )

    class Meta:
        model = NodeDriver
        fields = [
            *("name", "download_url", "checksum", "whitelist_domains", "display_name", "description", "active"),
            *("ui_url", "external_id", "labels", "annotations"),
        ]


def form_for(driver: NodeDriver | None) -> type[ResourceForm]:
    return BuiltInDriverForm if driver and driver.builtin else DownloadedDriverForm
