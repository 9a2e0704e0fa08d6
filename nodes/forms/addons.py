from typing import Any

from django import forms

from clusters.helm.forms import InstalledForm
from console.core.forms.fields import SecretTextarea
from nodes.models import AddOn
from nodes.values.addons import manifests
from nodes.values.addons.presets import OFFERS


class AddOnForm(InstalledForm):
    sections = {
        "A chart": ("chart", "repository", "chart_version"),
        "Values": ("values", "new_secret_values"),
        "A manifest": ("manifest", "manifest_url"),
    }

    preset = forms.CharField(label="What to install", required=False, widget=forms.Select)

    class Meta:
        model = AddOn
        fields = [
            "cluster",
            "preset",
            "name",
            "target_namespace",
            "adopt",
            *AddOn.SOURCE_FIELDS,
            "values",
            "labels",
            "annotations",
        ]
        widgets = {"manifest": SecretTextarea("apiVersion: v1", 8)}
        help_texts = {
            "name": "Also the name of its Helm release. By default, the preset's.",
            "target_namespace": "By default, the preset's, a chart's own name, or default for a manifest.",
            "chart": "oci://HOST/PATH, an archive's URL, or a name in the repository.",
            "repository": "The URL that has an index.yaml.",
            "manifest": "Stored encrypted. Each Secret in it is shown again only as a stub. Leave the stub to keep it.",
        }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        add_on = self.instance
        offers = OFFERS | ({add_on.preset: add_on.preset_details} if add_on.preset_details else {})
        choices = [("", "A chart or a manifest of my own"), *((key, offer.title) for key, offer in offers.items())]
        self.fields["preset"].widget.choices = choices
        self.fields["manifest"].strip = False  # type: ignore[attr-defined]
        self.initial["manifest"] = manifests.masked(add_on.manifest)
        in_use = {
            "A chart": add_on.chart or add_on._state.adding,
            "Values": add_on.values,
            "A manifest": add_on.manifest or add_on.manifest_url,
        }
        self.open_sections = [title for title, is_used in in_use.items() if is_used]
