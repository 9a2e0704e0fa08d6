"""The forms of a node: made from a template, imported, or a host of the user's own."""

from typing import Any

from django import forms

from console.core.forms.settings import SettingsInputs
from console.core.resource import lookup
from console.core.values.secrets import unpack
from nodes.drivers.ssh import SshDriver
from nodes.models import CloudCredential, Node
from nodes.models.machines import FIXED_ONCE_USED
from nodes.models.roles import ROLE_FIELDS
from nodes.ssh.settings import Access, CustomConfig

from .pools import RolesForm
from .scheduling import METADATA_SECTION, NodeSchedulingForm


class NodeForm(NodeSchedulingForm, RolesForm):
    class Meta:
        model = Node
        fields = ["cluster", "name", "template", *ROLE_FIELDS, "display_name", "description", "labels", "annotations"]
        help_texts = {"name": "Also the host's name. A node made here belongs to no pool, and nothing replaces it."}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if not self.instance._state.adding:
            self.open_sections = [METADATA_SECTION]
            self.fields["name"].help_text = ""
        if self.instance.imported:
            for name in ("template", *ROLE_FIELDS):
                del self.fields[name]


KEY_INPUTS = ("sshKey", "passphrase", "sshCert")
LOGIN_INPUTS = ("address", "port", "user", "sshCredential")


class AnyNodeForm(NodeForm):
    """The admin's single Add page. A node that is given an address is an own host."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.host = SettingsInputs("custom_config", CustomConfig, prefix="host", without=["bastion"])
        self.bastion = SettingsInputs("custom_config.bastion", Access, prefix="bastion")
        stored, secrets = self.instance.custom_config or {}, unpack(self.instance.host_secrets)
        self.host.add_to(self, stored, secrets)
        self.bastion.add_to(self, stored.get("bastion", {}), secrets.get("bastion", {}))
        self.fields["bastion_address"].help_text = "Leave it empty where the console reaches the host directly."
        self.fields["bastion_user"].help_text = "Needs no sudo."
        for name in self.bastion.inputs:
            label = str(self.fields[name].label)
            self.fields[name].label = f"Bastion's {label if label.startswith('SSH') else label.lower()}"

    def fill(self, obj: Node) -> None:
        super().fill(obj)
        host, bastion = self.host.read(self), self.bastion.read(self)
        for hop in (host, bastion):
            if hop["sshKey"] and hop["sshKey"].strip():
                hop["sshCredential"] = None  # the page may have preselected one
        if obj.is_own_host or host["address"]:
            wants_bastion = any(bastion[key] for key in ("address", "sshCredential", *KEY_INPUTS))
            obj.custom_config = host | {"bastion": bastion if wants_bastion else None}


class OwnHostForm(AnyNodeForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if "template" in self.fields:
            self.fields["template"].widget, self.fields["template"].disabled = forms.HiddenInput(), True
            self.initial["template"] = None
        self.fields["name"].help_text = "The node's name in Kubernetes. The host keeps its own host name."
        keys = lookup.choices(self.actor, CloudCredential, self.instance.tenant).filter(driver__name=SshDriver.name)
        in_use = filter(None, (self.instance.credential, self.instance.bastion_credential))
        names = [(key.name, key.name) for key in dict.fromkeys((*keys, *in_use))]
        self.fields["host_sshCredential"].widget = forms.Select(choices=[*names, ("", "None: use a pasted key")])
        self.fields["bastion_sshCredential"].widget = forms.Select(
            choices=[("", "The host's, or a pasted key"), *names]
        )
        if self.instance._state.adding and names:
            self.initial["host_sshCredential"] = names[0][0]
        for key in FIXED_ONCE_USED.values():
            self.fields[self.host.input(key)].disabled = self.instance.host_claimed
        if self.instance.host_claimed:
            help_text = "The host must show its pinned host key at a new address. Its internal address stays."
            if self.instance.control_plane:
                help_text += " A change restarts each API server in turn, and kubeconfigs with the old address fail."
            self.fields["host_address"].help_text = help_text
        advanced = ("internalAddress", "hostKeyFingerprint", "dockerSocket", "label")
        self.order_fields(["name", *map(self.host.input, LOGIN_INPUTS)])
        self.advanced = (*map(self.host.input, advanced), "display_name", "description", *self.advanced)
        self.sections = {
            "Pasted key": tuple(map(self.host.input, KEY_INPUTS)),
            "Bastion": tuple(map(self.bastion.input, (*LOGIN_INPUTS, *KEY_INPUTS, "hostKeyFingerprint"))),
            **self.sections,
        }
        self.open_sections = {"Pasted key"} if not (names or self.instance.credential_id) else set()
        if (self.instance.custom_config or {}).get("bastion"):
            self.open_sections.add("Bastion")

    @property
    def row_folds(self) -> list[dict[str, Any]]:
        """The collapsed sections of a host's row in the cluster wizard."""
        details = ("port", "internalAddress", "hostKeyFingerprint", "label")
        sections = {title: self.sections[title] for title in ("Pasted key", "Bastion")}
        sections["Port, internal address and labels"] = tuple(map(self.host.input, details))
        return [self.fold(title, names) for title, names in sections.items()]


def node_form_for(node: Node | None) -> type[NodeForm]:
    if node is None:
        return AnyNodeForm
    return OwnHostForm if node.is_own_host else NodeForm
