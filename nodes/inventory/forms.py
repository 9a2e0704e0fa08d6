from typing import Any

from django import forms

from clusters.forms.base import make_optional
from console.core.forms import PairsField, ResourceForm
from nodes.drivers.ssh import SshDriver

from .models import Group, Host, HostCluster, Location

METADATA = ["labels", "annotations"]
INHERITED_HELP = "Its hosts inherit these, unless they give the same key another value."


class LocationForm(ResourceForm):
    tags = PairsField(help_text=INHERITED_HELP)

    class Meta:
        model = Location
        fields = ["tenant", "name", "description", "tags", *METADATA]


class GroupForm(ResourceForm):
    tags = PairsField()

    class Meta:
        model = Group
        fields = ["tenant", "name", "location", "description", "managed_by", "tags", *METADATA]
        help_texts = {"location": "Its clusters take their hosts from here. It cannot be changed later."}


class HostClusterForm(ResourceForm):
    tags = PairsField(help_text=INHERITED_HELP)

    class Meta:
        model = HostCluster
        fields = ["tenant", "name", "location", "fqdn", "description", "tags", *METADATA]
        help_texts = {"location": "It cannot be changed later."}


class HostForm(ResourceForm):
    sections = {"Management agent": ("port", "authorizer_port", "certificate")}
    advanced = ("ssh_port", "internal_address", "host_key_fingerprint", "description", *ResourceForm.advanced)

    tags = PairsField(help_text="A node template picks hosts by these, such as disk and ssd.")

    class Meta:
        model = Host
        fields = ["tenant", "name", "fqdn", "location", "host_cluster", "ssh_user", "credential", "tags", "ssh_port"]
        fields += ["internal_address", "host_key_fingerprint", "port", "authorizer_port", "certificate"]
        fields += ["description", *METADATA]
        help_texts = {"location": "It cannot be changed later."}
        widgets = {"certificate": forms.Textarea({"rows": 4, "spellcheck": "false"})}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        make_optional(self, "host_cluster")
        keys = self.fields["credential"]
        assert isinstance(keys, forms.ModelChoiceField) and keys.queryset is not None
        keys.queryset, keys.empty_label = keys.queryset.filter(driver__name=SshDriver.name), "None yet"
        if self.instance._state.adding:
            self.initial["credential"] = keys.prepare_value(keys.queryset[0]) if len(keys.queryset) == 1 else None
