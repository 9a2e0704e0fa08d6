"""The form that starts a takeover."""

import re
from typing import Any

from django import forms

from clusters.models import Cluster
from console.core.forms.fields import LinesField, SecretTextarea, secret_field
from console.core.models import User
from console.core.resource import lookup
from nodes.drivers.ssh import SshDriver
from nodes.models import CloudCredential, ReleaseSource

SECTIONS = {
    "Pasted key": ("sshKey", "passphrase"),
    "RKE1": ("rkeState", "clusterYml", "force", "deleteLocalData"),
    "Bastion, port and release source": ("bastion", "bastionUser", "port", "releaseSource"),
}


class TakeoverForm(forms.Form):
    hosts = LinesField(
        label="Hosts", help_text="One address to a line: every node, and each member of an external etcd."
    )
    user = forms.CharField(required=False, help_text="root, or a user who may use sudo with no password.")
    sshCredential = forms.CharField(label="Stored key", required=False)
    sshKey = secret_field(is_stored=False, multiline=True, label="Private key")
    passphrase = secret_field(
        is_stored=False, multiline=False, label="Passphrase", help_text="Only if the key has one."
    )
    rkeState = forms.CharField(
        label="cluster.rkestate",
        required=False,
        widget=SecretTextarea('{"desiredState": …', 3),
        help_text="It has the keys of the cluster's authorities.",
    )
    clusterYml = forms.CharField(
        label="cluster.yml",
        required=False,
        strip=False,
        widget=SecretTextarea("nodes:", 3),
        help_text="If Hosts is empty, they are taken from this, with their users and ports.",
    )
    force = forms.BooleanField(label="A drain may evict pods that have no controller", required=False)
    deleteLocalData = forms.BooleanField(label="A drain may evict pods that use emptyDir", required=False)
    bastion = forms.CharField(label="Bastion's address", required=False, help_text="It takes the same key.")
    bastionUser = forms.CharField(label="Bastion's user", required=False)
    port = forms.CharField(label="SSH port", required=False, widget=forms.NumberInput({"placeholder": "22"}))
    releaseSource = forms.CharField(
        label="Release source", required=False, help_text="It must have the versions that the cluster runs."
    )

    def __init__(self, actor: User, cluster: Cluster, *args: Any) -> None:
        super().__init__(*args)
        stored = lookup.choices(actor, CloudCredential, cluster.tenant).filter(driver__name=SshDriver.name)
        self.stored_keys = [key.name for key in stored]
        choices = [*((name, name) for name in self.stored_keys), ("", "None: use a pasted key")]
        self.fields["sshCredential"].widget = forms.Select(choices=choices)
        sources = ReleaseSource.objects.order_by("name").values_list("name", "name")
        self.fields["releaseSource"].widget = forms.Select(choices=[("", "Default"), *sources])
        addresses = cluster.nodes.order_by("name").exclude(address="").values_list("address", flat=True)
        self.fields["hosts"].widget.attrs["rows"] = 6
        self.initial = {"hosts": list(addresses), "user": "root", "sshCredential": next(iter(self.stored_keys), "")}

    @property
    def main_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("hosts", "user", "sshCredential")]

    @property
    def folds(self) -> list[dict[str, Any]]:
        def is_open(names: tuple[str, ...]) -> bool:
            is_used = any(self[name].errors or self.data.get(name) for name in names)
            return is_used or ("sshKey" in names and not self.stored_keys)

        return [
            {"title": title, "fields": [self[name] for name in names], "is_open": is_open(names)}
            for title, names in SECTIONS.items()
        ]

    def request(self) -> dict[str, Any]:
        """Return what was entered, as the API takes it."""
        data = self.cleaned_data
        ssh = {key: data[key] for key in ("user", "port", "sshCredential", "sshKey", "passphrase") if data[key].strip()}
        if "sshKey" in ssh:
            ssh.pop("sshCredential", None)  # the page may have preselected one
        if data["bastion"]:
            ssh["bastion"] = {"address": data["bastion"], "user": data["bastionUser"] or data["user"]}
        return {
            "ssh": ssh,
            "hosts": [{"address": address} for address in data["hosts"] or ()],
            "nodeDrainInput": {key: True for key in ("force", "deleteLocalData") if data[key]},
            **{key: data[key] for key in ("rkeState", "clusterYml", "releaseSource")},
        }

    def field_for(self, path: str) -> str | None:
        """Return the input that a problem of the request is about."""
        name = re.sub(r"^(ssh|hosts\.[0-9]+)\.", "", path)
        name = {"address": "hosts", "bastion.address": "bastion", "bastion.user": "bastionUser"}.get(name, name)
        return name if name in self.fields else None
