from typing import Any

from django import forms

from console.core.forms import ResourceForm
from console.core.forms.fields import secret_field

from . import signing
from .models import NotificationChannel

SECRETS = {
    "webhook_url": ("URL", "It is stored as a secret. Redirects are not followed."),
    "signing_secret": ("Signing secret", f"The receiver checks each message with it. {signing.SECRET_HINT}"),
    "smtp_password": ("Password", ""),
}


class ChannelForm(ResourceForm):
    """The admin shows the fields of every channel type. A page knows the type, and shows only its fields."""

    problem_paths = {f"new_{name}": name for name in SECRETS}

    class Meta:
        model = NotificationChannel
        fields = [
            *("tenant", "name", "type", "description", "recipients", "sender"),
            *("smtp_host", "smtp_port", "smtp_security", "smtp_user"),
            *("least_severity", "all_tenants", "enabled", "labels", "annotations"),
        ]
        help_texts = {
            "recipients": "Addresses, with commas between them.",
            "sender": "An address that the server lets you send from.",
            "smtp_port": "By default 587 for STARTTLS, 465 for TLS, and otherwise 25.",
            "smtp_user": "Leave this empty if the server wants no login.",
        }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        channel = self.instance
        for name, (label, help_text) in SECRETS.items():
            is_stored = bool(getattr(channel, name))
            self.fields[f"new_{name}"] = secret_field(
                is_stored=is_stored, multiline=False, label=label, help_text=help_text
            )
        if channel.type == channel.Type.SLACK:
            self.fields["new_signing_secret"].help_text = "Optional, since Slack and Mattermost check no signature."
        if options.get("actor"):
            self.fields["type"].widget = forms.HiddenInput()
            self.fields["type"].disabled = True
            if not self.actor.is_superuser:
                del self.fields["all_tenants"]
            unused = channel.WEBHOOK_FIELDS if channel.is_mail else channel.MAIL_FIELDS
            for name in unused:
                del self.fields[f"new_{name}" if name in SECRETS else name]
        last = ("description", "least_severity", "all_tenants", "enabled", "labels", "annotations")
        self.order_fields([*(name for name in self.fields if name not in last), *last])

    def fill(self, obj: NotificationChannel) -> None:
        for name in SECRETS:
            if secret := self.cleaned_data.get(f"new_{name}"):
                setattr(obj, name, secret if name == "smtp_password" else secret.strip())
        obj.password_was_given = bool(self.cleaned_data.get("new_smtp_password"))
